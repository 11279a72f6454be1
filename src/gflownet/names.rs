//! Keeping the names in a user's WGSL apart from those in the library's, with which it is compiled.

use std::collections::HashSet;
use std::ops::Range;

/// The keywords that declare a name at the top level.
const DECLARATIONS: [&str; 6] = ["alias", "const", "fn", "override", "struct", "var"];

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Where each word and each mark of punctuation is, outside comments.
fn tokens(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut open_comments = 0;
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        at += if rest.starts_with("/*") {
            open_comments += 1;
            2
        } else if open_comments > 0 && rest.starts_with("*/") {
            open_comments -= 1;
            2
        } else if open_comments > 0 || first.is_whitespace() {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            let length = rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
            found.push(at..at + length);
            length
        };
    }
    found
}

/// The names that a text declares at its top level.
pub(super) fn declared(text: &str) -> HashSet<&str> {
    let mut names = HashSet::new();
    let mut tokens = tokens(text).into_iter().map(|token| &text[token]).peekable();
    let mut depth = 0;
    while let Some(token) = tokens.next() {
        match token {
            "{" => depth += 1,
            "}" => depth -= 1,
            _ if depth == 0 && DECLARATIONS.contains(&token) => {
                if tokens.peek() == Some(&"<") {
                    tokens.find(|&token| token == ">");
                }
                names.extend(tokens.next());
            }
            _ => {}
        }
    }
    names
}

/// What a user's name becomes if the library has it too.
pub(super) fn set_apart(name: &str) -> String {
    format!("{name}_in_rules")
}

/// The text, with each of these names set apart wherever it stands.
pub(super) fn rename(text: &str, names: &HashSet<&str>) -> String {
    let mut renamed = String::new();
    let mut copied = 0;
    for token in tokens(text).into_iter().filter(|token| names.contains(&text[token.clone()])) {
        renamed.push_str(&text[copied..token.start]);
        copied = token.end;
        renamed.push_str(&set_apart(&text[token]));
    }
    renamed + &text[copied..]
}
