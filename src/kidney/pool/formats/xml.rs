//! kep_solver's XML.

use std::fmt::Write;

use html_escape::encode_double_quoted_attribute as escape;
use roxmltree::{Document, Node, ParsingOptions};

use super::at_line;
use crate::kidney::{Donor, Pool, PoolBuilder};
use crate::{Error, Result};

const MAX_DEPTH: usize = 128;
const PARTS: [&str; 5] = ["dage", "bloodgroup", "bloodtype", "sources", "matches"];

fn is(node: &Node, name: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(name)
}

fn wrong(node: Node, cause: impl std::fmt::Display) -> Error {
    at_line(node.document().text_pos_at(node.range().start).row as usize, cause)
}

/// The elements in `parent`, which must all have this name, with no text between them.
fn all<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> Result<Vec<Node<'a, 'x>>> {
    let filled = |node: &Node| {
        node.is_element() || node.is_text() && !node.text().unwrap_or_default().trim().is_empty()
    };
    let check = |node: Node<'a, 'x>| match is(&node, name) {
        true => Ok(node),
        false => Err(wrong(node, format!("<{}> may hold only <{name}>", parent.tag_name().name()))),
    };
    parent.children().filter(filled).map(check).collect()
}

/// The element in `parent` with this name, if there is one.
fn one<'a, 'x>(parent: Node<'a, 'x>, name: &str) -> Result<Option<Node<'a, 'x>>> {
    let mut found = parent.children().filter(|node| is(node, name));
    let first = found.next();
    found.next().map_or(Ok(first), |second| Err(wrong(second, format!("<{name}> is given twice"))))
}

fn text(node: Node) -> Option<String> {
    let text: String = node.children().filter(Node::is_text).filter_map(|part| part.text()).collect();
    Some(text.trim().into()).filter(|text: &String| !text.is_empty())
}

fn number(node: Node) -> Result<Option<f64>> {
    let parse = |text: String| {
        text.parse()
            .ok()
            .filter(|x: &f64| x.is_finite())
            .ok_or_else(|| wrong(node, format!("{text:?} is not a number")))
    };
    text(node).map(parse).transpose()
}

/// The parser descends by recursion, and has no limit of its own.
fn check_depth(xml: &str) -> Result<()> {
    let mut depth = 0_usize;
    let mut number = 1;
    for (place, tag) in xml.split('<').enumerate() {
        if place > 0 && !tag.starts_with(['!', '?']) {
            depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + 1 };
            if depth > MAX_DEPTH {
                return Err(at_line(number, format!("elements are nested over {MAX_DEPTH} deep")));
            }
            depth -= usize::from(depth > 0 && tag.contains("/>"));
        }
        number += tag.matches('\n').count();
    }
    Ok(())
}

pub(super) fn parse(xml: &str) -> Result<PoolBuilder> {
    check_depth(xml)?;
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(xml.trim_start(), options)
        .map_err(|error| Error::Input(error.to_string()))?;
    let (entries, mut pool, mut arcs) =
        (all(document.root_element(), "entry")?, PoolBuilder::new(), Vec::new());
    let mut ignored = std::collections::BTreeSet::new();
    for entry in entries {
        let id = entry.attributes().find(|attribute| attribute.name().eq_ignore_ascii_case("donor_id"));
        let id = id.ok_or_else(|| wrong(entry, "<entry> has no `donor_id`"))?.value().trim();
        for part in
            entry.children().filter(|node| node.is_element() && !PARTS.iter().any(|name| is(node, name)))
        {
            let name = part.tag_name().name();
            // Left out, such a part would turn a paired donor into an altruist, or lose their arcs.
            if let Some(meant) = super::keyed::resembles(name) {
                return Err(wrong(part, format!("<{name}> must be inside, or spelled, <{meant}>")));
            }
            ignored.insert(name);
        }
        let listed =
            |list: &str, name: &str| one(entry, list)?.map_or(Ok(Vec::new()), |list| all(list, name));
        let mut own: Vec<String> = listed("sources", "source")?.into_iter().filter_map(text).collect();
        if own.len() > 1 {
            return Err(wrong(
                entry,
                format!("donor {id}: a donor can be paired with one recipient at most"),
            ));
        }
        let groups = [one(entry, "bloodtype")?, one(entry, "bloodgroup")?]
            .map(|node| node.and_then(text).unwrap_or_default());
        ignored.extend(
            entry
                .attributes()
                .map(|attribute| attribute.name())
                .filter(|name| !name.eq_ignore_ascii_case("donor_id")),
        );
        let donor = Donor {
            id: id.into(),
            recipient: own.pop(),
            blood_group: super::keyed::group(groups)
                .map_err(|error: Error| wrong(entry, format!("donor {id}: {error}")))?,
            age: one(entry, "dage")?.map_or(Ok(None), number)?,
        };
        pool.donor(donor).map_err(|error| wrong(entry, error))?;
        arcs.extend(listed("matches", "match")?.into_iter().map(|arc| (id, arc)));
    }
    for (donor, arc) in arcs {
        let found = one(arc, "recipient")?.and_then(text).zip(one(arc, "score")?.map_or(Ok(None), number)?);
        let (recipient, score) = found.ok_or_else(|| wrong(arc, "<match> needs <recipient> and <score>"))?;
        pool.arc(donor, &recipient, score).map_err(|error| wrong(arc, error))?;
    }
    pool.note("these elements and attributes are ignored", ignored);
    Ok(pool)
}

pub(super) fn write(pool: &Pool) -> Result<String> {
    let mut ids = pool
        .donors()
        .iter()
        .map(|donor| &donor.id)
        .chain(pool.recipients().iter().map(|recipient| &recipient.id));
    if let Some(id) = ids.find(|id| id.is_empty() || id.trim() != *id || id.contains(char::is_control)) {
        return Err(Error::Input(format!("XML cannot hold the id {id:?}")));
    }
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<data>\n");
    for (number, Donor { id, recipient, blood_group, age }) in pool.donors().iter().enumerate() {
        let _ = writeln!(xml, "  <entry donor_id=\"{}\">", escape(id));
        xml.extend(age.map(|age| format!("    <dage>{age}</dage>\n")));
        xml.extend(blood_group.map(|group| format!("    <bloodgroup>{group}</bloodgroup>\n")));
        xml.extend(
            recipient
                .as_ref()
                .map(|own| format!("    <sources><source>{}</source></sources>\n", escape(own))),
        );
        xml += "    <matches>\n";
        for (to, score) in pool.gifts_of(number) {
            let _ = writeln!(
                xml,
                "      <match><recipient>{}</recipient><score>{score}</score></match>",
                escape(&to.id)
            );
        }
        xml += "    </matches>\n  </entry>\n";
    }
    Ok(xml + "</data>\n")
}
