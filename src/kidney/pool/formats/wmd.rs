//! PrefLib's `.wmd`. Both styles number their names from 1; arcs count from 1 in the new and from 0 in the old.

use std::fmt::Write;

use super::Line;
use crate::kidney::{Pool, PoolBuilder};
use crate::{Error, Result};

/// What the two styles have in common.
struct Sections<'a> {
    vertex_count: usize,
    arc_count: usize,
    /// Each name's line, its number and its text.
    names: Vec<(Line<'a>, &'a str, &'a str)>,
    arcs: Vec<Line<'a>>,
    first_vertex: usize,
}

pub(super) fn parse(text: &str) -> Result<PoolBuilder> {
    let lines = Line::all(text)?;
    let file = if lines[0].text.starts_with('#') { new_style(&lines)? } else { old_style(&lines)? };

    let mut pool = PoolBuilder::strict();
    let mut is_pair = Vec::new();
    for (&(line, number, name), expected) in file.names.iter().zip(1_usize..) {
        if line.parse::<usize>(number, "a vertex number")? != expected {
            return Err(line.wrong(format!("the name of vertex {expected} should be here")));
        }
        let (id, kind) = (expected.to_string(), name.trim().trim_matches('"').to_lowercase());
        is_pair.push(kind.starts_with("pair"));
        if is_pair[expected - 1] {
            pool.pair(&id, &id)?;
        } else if ["altruist", "alturist", "ndd"].iter().any(|word| kind.starts_with(word)) {
            pool.altruist(&id)?;
        } else {
            return Err(line.wrong(format!("the name {:?} must start with Pair or Altruist", name.trim())));
        }
    }

    let mut weighed = std::collections::BTreeSet::new();
    for line in &file.arcs {
        let [from, to, weight] = line.text.split(',').collect::<Vec<_>>()[..] else {
            return Err(line.wrong("an arc must be `source,target,weight`"));
        };
        let vertex = |field: &str| {
            let number: usize = line.parse(field, "a vertex number")?;
            let index = number.checked_sub(file.first_vertex).filter(|&index| index < is_pair.len());
            index.ok_or_else(|| {
                let (count, first) = (is_pair.len(), file.first_vertex);
                line.wrong(format!("there is no vertex {number}: {count} are named, counted from {first}"))
            })
        };
        let (from, to, weight) = (vertex(from)?, vertex(to)?, line.parse(weight, "a weight")?);
        // PrefLib closes chains with dummy arcs into the altruists.
        if is_pair[to] {
            pool.arc(&(from + 1).to_string(), &(to + 1).to_string(), weight)
                .map_err(|error| line.wrong(error))?;
        } else if weight != 0.0 {
            weighed.insert(to + 1);
        }
    }
    pool.note("arcs with a weight into these altruists are ignored", weighed);

    let counts = [("vertices", file.vertex_count, is_pair.len()), ("arcs", file.arc_count, file.arcs.len())];
    for (what, promised, found) in counts {
        if promised != found {
            return Err(Error::Input(format!("the header says {promised} {what}, but the file has {found}")));
        }
    }
    Ok(pool)
}

fn new_style<'a>(lines: &[Line<'a>]) -> Result<Sections<'a>> {
    let (mut vertex_count, mut arc_count, mut names, mut arcs) = (None, None, Vec::new(), Vec::new());
    for &line in lines {
        let Some(header) = line.text.strip_prefix('#') else {
            arcs.push(line);
            continue;
        };
        let Some((key, value)) = header.split_once(':') else { continue };
        let is = |word: &str, expected: &str| word.eq_ignore_ascii_case(expected);
        match key.split_whitespace().collect::<Vec<_>>()[..] {
            [a, b] if is(a, "number") && is(b, "alternatives") => {
                vertex_count = Some(line.parse(value, "a count")?);
            }
            [a, b] if is(a, "number") && is(b, "edges") => arc_count = Some(line.parse(value, "a count")?),
            [a, b, number] if is(a, "alternative") && is(b, "name") => names.push((line, number, value)),
            _ => {}
        }
    }
    let missing = |key: &str| Error::Input(format!("the header has no line `# {key}:`"));
    Ok(Sections {
        vertex_count: vertex_count.ok_or_else(|| missing("NUMBER ALTERNATIVES"))?,
        arc_count: arc_count.ok_or_else(|| missing("NUMBER EDGES"))?,
        names,
        arcs,
        first_vertex: 1,
    })
}

fn old_style<'a>(lines: &[Line<'a>]) -> Result<Sections<'a>> {
    let (head, rest) = (lines[0], &lines[1..]);
    let counts = head.text.trim_end_matches(',').split_once(',');
    let (vertices, arcs) = counts.ok_or_else(|| head.wrong("expected `vertices,arcs` or a `#` header"))?;
    let (vertex_count, arc_count): (usize, _) =
        (head.parse(vertices, "a count")?, head.parse(arcs, "a count")?);
    let (names, arcs) = rest.split_at(vertex_count.min(rest.len()));
    let names = names.iter().map(|&line| {
        let (number, name) = line.text.split_once(',').ok_or_else(|| line.wrong("expected `number,name`"))?;
        Ok((line, number, name))
    });
    let names = names.collect::<Result<_>>()?;
    Ok(Sections { vertex_count, arc_count, names, arcs: arcs.to_vec(), first_vertex: 0 })
}

/// In the new style, with PrefLib's arcs of weight 0 from each pair to each altruist.
pub(super) fn write(pool: &Pool) -> String {
    let (pairs, vertices) = (pool.recipients().len(), pool.vertices());
    let (mut names, mut arcs) = (String::new(), Vec::new());
    for number in 1..=vertices {
        let _ = writeln!(
            names,
            "# ALTERNATIVE NAME {number}: {} {number}",
            if number <= pairs { "Pair" } else { "Altruist" }
        );
        let own = pool.sorted_arcs(number as u32 - 1).into_iter();
        arcs.extend(own.map(|(to, offers)| format!("{number},{},{}\n", to + 1, offers[0].score)));
        arcs.extend(
            (pairs + 1..=vertices)
                .filter(|_| number <= pairs)
                .map(|altruist| format!("{number},{altruist},0\n")),
        );
    }
    format!(
        "# DATA TYPE: wmd\n# NUMBER ALTERNATIVES: {vertices}\n# NUMBER EDGES: {}\n{names}{}",
        arcs.len(),
        arcs.concat()
    )
}
