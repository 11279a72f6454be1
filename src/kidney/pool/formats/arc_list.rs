//! Lists of arcs between numbered pairs: kidney_solver's `.input` and `.ndds`, and IF-KEP's files.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use super::Line;
use crate::kidney::{Pool, PoolBuilder};
use crate::{Error, Result};

/// A header, its arcs, and the line that ends them.
struct Block<'a> {
    count: usize,
    arcs: Vec<(Line<'a>, [usize; 2], f64)>,
    /// The lines after it.
    rest: &'a [Line<'a>],
    ended: bool,
}

impl<'a> Block<'a> {
    fn parse(lines: &'a [Line<'a>]) -> Result<Self> {
        let (head, fields) = (lines[0], |line: &Line<'a>| line.text.split_whitespace().collect::<Vec<_>>());
        let [count, promised] = fields(&head)[..] else {
            return Err(head.wrong("expected a number of vertices and one of arcs"));
        };
        let (count, promised): (usize, usize) =
            (head.parse(count, "a count")?, head.parse(promised, "a count")?);
        if count > Pool::MAX_SIZE {
            return Err(head.wrong(format!("{count} vertices are past the limit of {}", Pool::MAX_SIZE)));
        }
        let mut block = Self { count, arcs: Vec::new(), rest: &lines[1..], ended: false };
        while let (Some((&line, rest)), false) = (block.rest.split_first(), block.ended) {
            match fields(&line)[..] {
                ["-1", "-1", _] => block.ended = true,
                [from, to, weight] => {
                    let ends = [line.parse(from, "a vertex number")?, line.parse(to, "a vertex number")?];
                    block.arcs.push((line, ends, line.parse(weight, "a weight")?));
                }
                [_] if block.arcs.len() == promised => break,
                _ => return Err(line.wrong("an arc must be `source target weight`")),
            }
            block.rest = rest;
        }
        if block.arcs.len() != promised {
            return Err(
                head.wrong(format!("the header says {promised} arcs, but there are {}", block.arcs.len()))
            );
        }
        Ok(block)
    }

    /// Altruists have a numbering of their own, from 0.
    fn add_as_altruists(&self, pool: &mut PoolBuilder, pairs: &Range<usize>) -> Result<()> {
        if let Some(line) = self.rest.first() {
            return Err(line.wrong("nothing may follow the altruists' arcs"));
        }
        if self.count > 0 && pool.donors.iter().any(|donor| donor.recipient.is_none()) {
            return Err(Error::Input("the pool beside this file already has altruists".into()));
        }
        (0..self.count).try_for_each(|number| pool.altruist(&format!("ndd{number}")).map(drop))?;
        for &(line, [from, to], weight) in &self.arcs {
            within(line, from, &(0..self.count), "altruist")?;
            within(line, to, pairs, "pair")?;
            pool.arc(&format!("ndd{from}"), &to.to_string(), weight).map_err(|error| line.wrong(error))?;
        }
        Ok(())
    }
}

fn within(line: Line, number: usize, all: &Range<usize>, what: &str) -> Result<usize> {
    let other_base = what == "pair" && number == if all.start == 0 { all.end } else { 0 };
    let hint = if other_base {
        format!("; for a file that counts from {0}, give --index-base {0}", 1 - all.start)
    } else {
        String::new()
    };
    let wrong = || {
        line.wrong(format!(
            "there is no {what} {number}: there are {}, counted from {}{hint}",
            all.len(),
            all.start
        ))
    };
    all.contains(&number).then_some(number).ok_or_else(wrong)
}

/// Also returns the numbers of the vertices. They start at `base` or else at what is `usual` for such a file.
pub(super) fn parse(text: &str, usual: usize, base: Option<usize>) -> Result<(PoolBuilder, Range<usize>)> {
    let lines = Line::all(text)?;
    let block = Block::parse(&lines)?;
    let pairs = base.unwrap_or(usual)..base.unwrap_or(usual) + block.count;

    // IF-KEP's own variant ends with how many of the vertices are altruists, and which.
    let mut altruists = HashSet::new();
    if let (Some((head, listed)), false) = (block.rest.split_first(), block.ended) {
        if head.parse::<usize>(head.text, "a count")? != listed.len() {
            return Err(head.wrong(format!(
                "this says {} altruists, but {} follow",
                head.text,
                listed.len()
            )));
        }
        for &line in listed {
            altruists.insert(within(line, line.parse(line.text, "a vertex number")?, &pairs, "pair")?);
        }
    }

    let mut pool = PoolBuilder::strict();
    for (number, id) in pairs.clone().map(|number| (number, number.to_string())) {
        if altruists.contains(&number) { pool.altruist(&id) } else { pool.pair(&id, &id) }?;
    }
    for &(line, [from, to], weight) in &block.arcs {
        let (from, to) = (within(line, from, &pairs, "pair")?, within(line, to, &pairs, "pair")?);
        if !altruists.contains(&to) {
            pool.arc(&from.to_string(), &to.to_string(), weight).map_err(|error| line.wrong(error))?;
        }
    }
    if base.is_none() && !block.arcs.iter().any(|arc| arc.1.contains(&0) || arc.1.contains(&block.count)) {
        pool.notes.push(format!(
            "the file does not show where its numbers start, so {usual} is taken; --index-base sets it"
        ));
    }
    if block.ended && !block.rest.is_empty() {
        Block::parse(block.rest)?.add_as_altruists(&mut pool, &pairs)?;
    }
    Ok((pool, pairs))
}

pub(super) fn parse_altruists(text: &str, pool: &mut PoolBuilder, pairs: Range<usize>) -> Result<()> {
    Block::parse(&Line::all(text)?)?.add_as_altruists(pool, &pairs)
}

/// The pairs' file and the altruists'.
pub(super) fn write(pool: &Pool, base: usize) -> [String; 2] {
    let pairs = pool.recipients().len();
    [(0..pairs, base), (pairs..pool.vertices(), 0)].map(|(vertices, first)| {
        let (mut arcs, mut count) = (String::new(), 0);
        for (vertex, number) in vertices.clone().zip(first..) {
            for (to, offers) in pool.sorted_arcs(vertex as u32) {
                let _ = writeln!(arcs, "{number}\t{}\t{}", to as usize + base, offers[0].score);
                count += 1;
            }
        }
        format!("{}\t{count}\n{arcs}-1\t-1\t-1\n", vertices.len())
    })
}
