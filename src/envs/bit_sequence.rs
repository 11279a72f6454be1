//! Bit sequences (Malkin and others, 2022), with tokens that are filled in any order (Tiapkin and others, 2024).

use rand::SeedableRng;
use rand::seq::{IndexedRandom, index};

use crate::error::require;
use crate::gflownet::{BackwardPolicy, Definition, Environment, Loss, Settings, State};
use crate::random::Random;
use crate::{Error, Result};

/// A mode is a string of these bytes, whose lowest bits come first.
const MODE_BYTES: [u8; 5] = [0b0000_0000, 0b1111_1111, 0b1111_0000, 0b0000_1111, 0b0011_1100];

/// Strings of bits, whose reward is exp(-beta x the Hamming distance to the nearest of some modes).
#[derive(Clone, Debug, PartialEq)]
pub struct BitSequence {
    bits: usize,
    token_bits: usize,
    beta: f64,
    /// Each is a string, packed into words.
    modes: Vec<Vec<u32>>,
}

impl BitSequence {
    /// Strings of `bits` bits, built `token_bits` at a time, with `modes` random modes. The usual benchmark has 120 bits and
    /// 60 modes.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`], naming the size that is out of its range.
    pub fn new(bits: usize, token_bits: usize, modes: usize, beta: f64, seed: u64) -> Result<Self> {
        require(
            (8..=512).contains(&bits) && bits.is_multiple_of(8),
            "bits must be a multiple of 8, up to 512",
        )?;
        require([1, 2, 4, 8].contains(&token_bits), "a token must have 1, 2, 4 or 8 bits")?;
        require((1..=1024).contains(&modes), "there must be 1 to 1,024 modes")?;
        require((0.0..=1e3).contains(&beta), "beta must be from 0 to 1,000")?;
        let mut random = Random::seed_from_u64(seed);
        let mut draw_mode = || {
            let mut mode = vec![0; bits.div_ceil(32)];
            for (place, &byte) in
                MODE_BYTES.choose_iter(&mut random).into_iter().flatten().take(bits / 8).enumerate()
            {
                mode[place / 4] |= u32::from(byte) << (8 * (place % 4));
            }
            mode
        };
        Ok(Self { bits, token_bits, beta, modes: (0..modes).map(|_| draw_mode()).collect() })
    }

    /// The bits of a state. Those of an empty position are false.
    pub fn bits(&self, state: &[u32]) -> Vec<bool> {
        (0..self.bits).map(|bit| state[bit / 32] >> (bit % 32) & 1 == 1).collect()
    }

    /// The final state of a string.
    ///
    /// # Errors
    ///
    /// [`Error::Input`] if it has the wrong length.
    pub fn object(&self, bits: &[bool]) -> Result<State> {
        if bits.len() != self.bits {
            return Err(Error::Input(format!("a string must have {} bits, not {}", self.bits, bits.len())));
        }
        let mut state = self.finished(&vec![0; self.bits.div_ceil(32)]);
        for (place, &bit) in bits.iter().enumerate() {
            state[place / 32] |= u32::from(bit) << (place % 32);
        }
        Ok(state)
    }

    /// The final state of each mode.
    pub fn modes(&self) -> Vec<State> {
        self.modes.iter().map(|mode| self.finished(mode)).collect()
    }

    /// The Hamming distance between the strings of two states.
    pub fn distance(&self, first: &[u32], second: &[u32]) -> usize {
        let words = first.iter().zip(second).take(self.bits.div_ceil(32));
        words.map(|(first, second)| (first ^ second).count_ones() as usize).sum()
    }

    /// The numbers of the modes within a Hamming distance of a state. For 120 bits, the usual distance is 30.
    pub fn modes_near(&self, state: &[u32], distance: usize) -> Vec<usize> {
        (0..self.modes.len()).filter(|&mode| self.distance(&self.modes[mode], state) <= distance).collect()
    }

    /// The usual test set: each mode with 0, 1, 2 and so on of its bits flipped at random, up to all but one.
    pub fn test_set(&self, seed: u64) -> Vec<State> {
        let mut random = Random::seed_from_u64(seed);
        let mut objects = Vec::new();
        for mode in self.modes() {
            for flips in 0..self.bits {
                let mut object = mode.clone();
                for bit in index::sample(&mut random, self.bits, flips) {
                    object[bit / 32] ^= 1 << (bit % 32);
                }
                objects.push(object);
            }
        }
        objects
    }

    /// A string's words, followed by those that mark every bit as filled.
    fn finished(&self, string: &[u32]) -> State {
        let filled = (0..self.bits).step_by(32).map(|first| u32::MAX >> (32 - (self.bits - first).min(32)));
        string.iter().copied().chain(filled).collect()
    }
}

impl Environment for BitSequence {
    fn definition(&self) -> Definition {
        let (positions, string, tokens) =
            (self.bits / self.token_bits, self.bits.div_ceil(32), 1 << self.token_bits);
        let constants = [("TOKEN_BITS", self.token_bits), ("STRING", string), ("MODES", self.modes.len())];
        Definition {
            words: 2 * string,
            actions: positions * tokens,
            backward_actions: Some(positions),
            steps: positions,
            features: self.bits,
            slots: self.bits,
            constants: constants.map(|(name, value)| (name.into(), value)).to_vec(),
            data: [(self.beta as f32).to_bits()].into_iter().chain(self.modes.concat()).collect(),
            move_loops: (self.modes.len() + 1) * (string + 2),
            test_loops: string / 4,
            ..Definition::new("bit_sequence.wgsl", include_str!("../../shaders/envs/bit_sequence.wgsl"))
        }
    }

    fn settings(&self) -> Settings {
        // A reward at every step teaches the network which mode is nearest, and replay slows its settling on a few.
        Settings {
            loss: Loss::Db,
            forward_looking: true,
            backward: BackwardPolicy::Uniform,
            layers: 1,
            width: 128,
            schedule: 48_000,
            learning_rate: 0.003,
            heat: 2.0,
            auto_heat: false,
            replay: 48_000,
            ..Settings::default()
        }
    }
}
