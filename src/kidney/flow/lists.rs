//! Laying out each pivot's choices in slices. See `shaders/kidney/lists.wgsl`.

use std::ops::Range;

use super::{Packing, UNMATCHED};
use crate::gpu::{LOOP_BUDGET, shader_struct};
use crate::{Error, Result};

/// Keeps a slice's loops far inside the budget even when it has few partners.
const MAX_CHOICE_WORDS: usize = 1024;

shader_struct! {
    pub(super) struct Slice {
        pivot: u32, step: u32, first: u32, last: u32, choices: u32, choices_end: u32,
        partners: u32, partners_end: u32, retired_end: u32,
    }
}

pub(super) struct Lists {
    pub slices: Vec<Slice>,
    /// The choices, then each slice's partners and retired vertices.
    pub words: Vec<u32>,
    pub choices: usize,
    pub slot_words: usize,
    pub mask_words: usize,
}

impl Lists {
    /// Slices each pivot's exchanges. `retired` gives, for each pivot, the vertices that no later step involves.
    pub fn new(packing: &Packing, pivots: &[(usize, Vec<usize>)], retired: &[Vec<u32>]) -> Result<Self> {
        let most_partners = (packing.longest() - 1).max(1);
        let (slot_words, mask_words) = (most_partners.div_ceil(2), (most_partners + 1).div_ceil(32));
        let mut lists = Self { slices: Vec::new(), words: Vec::new(), choices: 0, slot_words, mask_words };
        let mut entries = Vec::new();
        for (step, (pivot, exchanges)) in pivots.iter().enumerate() {
            let first = lists.slices.len();
            lists.add_pivot(packing, *pivot, exchanges, &mut entries);
            entries.extend(retired.get(step).into_iter().flatten());
            let last = lists.slices.len() - 1;
            lists.slices[last].retired_end = entries.len() as u32;
            for slice in &mut lists.slices[first..] {
                (slice.step, slice.first, slice.last) = (step as u32, first as u32, last as u32);
            }
        }
        // Some kernels loop over all slices twice.
        if lists.slices.len() > LOOP_BUDGET / 2 {
            return Err(Error::Limit(format!(
                "{} exchanges are left after presolve, too many to sample from; lower --max-cycle or --max-chain, \
                 or narrow the target",
                packing.exchanges.len()
            )));
        }
        let start = lists.words.len() as u32;
        for slice in &mut lists.slices {
            for place in [&mut slice.partners, &mut slice.partners_end, &mut slice.retired_end] {
                *place += start;
            }
        }
        lists.words.extend(entries);
        Ok(lists)
    }

    pub fn constants(&self) -> [(&'static str, usize); 2] {
        [("SLOT_WORDS", self.slot_words), ("MASK_WORDS", self.mask_words)]
    }

    /// Where the partners start in `words`.
    pub fn partners(&self) -> usize {
        self.choices * (2 + self.slot_words)
    }

    /// A choice's exchange, or `UNMATCHED`.
    pub fn exchange(&self, choice: u32) -> u32 {
        self.words[choice as usize * (2 + self.slot_words)]
    }

    /// Cuts the slices into ranges that one invocation can walk within `budget` loop iterations.
    pub fn dispatches(&self, budget: usize) -> Vec<Range<u32>> {
        let mut ranges = Vec::new();
        let (mut start, mut spent) = (0, 0);
        for (slice, index) in self.slices.iter().zip(0..) {
            // A choice has two loops over its slots. A step has the network's two, and two over an exchange.
            let per_choice = 1 + 2 * (self.slot_words + 2);
            let choices = (slice.choices_end - slice.choices) as usize * per_choice;
            let cost = choices + (slice.retired_end - slice.partners) as usize + 4 * self.slot_words + 32;
            if spent + cost > budget && index > start {
                ranges.push(start..index);
                (start, spent) = (index, 0);
            }
            spent += cost;
        }
        ranges.push(start..self.slices.len() as u32);
        ranges
    }

    fn add_pivot(&mut self, packing: &Packing, pivot: usize, exchanges: &[usize], entries: &mut Vec<u32>) {
        let partners =
            |c: usize| packing.exchanges.members(c).iter().copied().filter(move |&v| v as usize != pivot);
        let room = 32 * self.mask_words - 1;

        // Exchanges whose partners fall in the same bands go together, so that a slice's few partners serve many.
        let mut distinct: Vec<u32> = exchanges.iter().flat_map(|&c| partners(c)).collect();
        distinct.sort_unstable();
        distinct.dedup();
        let band =
            |vertex: u32| distinct.partition_point(|&v| v < vertex) / (room / (2 * self.slot_words)).max(1);
        let mut exchanges = exchanges.to_vec();
        exchanges.sort_by_cached_key(|&c| {
            let mut bands: Vec<usize> = partners(c).map(band).collect();
            bands.sort_unstable();
            bands
        });

        let choices = exchanges.iter().map(|&c| (c as u32, packing.value(c), partners(c).collect()));
        let unmatched = (UNMATCHED, 0.0, Vec::new());
        for (exchange, value, partners) in [unmatched].into_iter().chain(choices) {
            let has_room = self.slices.last().is_some_and(|slice| {
                let listed = &entries[slice.partners as usize..];
                let new = partners.iter().filter(|vertex| !listed.contains(vertex)).count();
                let words = (slice.choices_end - slice.choices) as usize * self.slot_words;
                exchange != UNMATCHED && listed.len() + new <= room && words < MAX_CHOICE_WORDS
            });
            if !has_room {
                let (choices, partners) = (self.choices as u32, entries.len() as u32);
                self.slices.push(Slice { pivot: pivot as u32, choices, partners, ..Slice::default() });
            }
            let slice = self.slices.last_mut().expect("one was just added");
            let mut slots = vec![0; self.slot_words];
            for (place, vertex) in partners.into_iter().enumerate() {
                let listed = &entries[slice.partners as usize..];
                let slot = listed.iter().position(|&v| v == vertex).unwrap_or(listed.len());
                if slot == listed.len() {
                    entries.push(vertex);
                }
                slots[place / 2] |= (slot as u32 + 1) << (16 * (place % 2));
            }
            self.words.extend([exchange, (value as f32).to_bits()].into_iter().chain(slots));
            self.choices += 1;
            slice.choices_end = self.choices as u32;
            (slice.partners_end, slice.retired_end) = (entries.len() as u32, entries.len() as u32);
        }
    }
}
