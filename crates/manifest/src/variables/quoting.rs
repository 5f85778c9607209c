//! Finds the style of each scalar, and remembers which placeholders the author put in quotes.

use std::collections::HashSet;

use granit_parser::{Event, Parser, ScalarStyle};

/// How deeply inline patches may be nested.
const MAX_INLINE: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Plain,
    Quoted,
    Block,
}

/// Calls `each` with every scalar's key, text and style. Returns false if the text is not YAML.
pub fn scalars(text: &str, mut each: impl FnMut(&str, &str, Style)) -> bool {
    // For each open collection: its last key, and in a mapping whether a key comes next.
    let mut open: Vec<(String, Option<bool>)> = Vec::new();
    for event in Parser::new_from_str(text) {
        let Ok((event, _)) = event else { return false };
        let mut outside = String::new();
        let mut is_key = false;
        let key = open.last_mut().map_or(&mut outside, |(key, key_is_next)| {
            if let (Some(next), true) = (key_is_next, event.is_node()) {
                is_key = std::mem::replace(next, !*next);
            }
            key
        });
        match event {
            Event::Scalar { value, style, tag, .. } => {
                let style = match style {
                    // A tag such as !!int must see the value itself.
                    _ if tag.is_some_and(|tag| !tag.suffix().ends_with("str")) => Style::Plain,
                    ScalarStyle::Plain { .. } => Style::Plain,
                    ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => Style::Block,
                    _ => Style::Quoted,
                };
                each(if is_key { "" } else { key }, &value, style);
                if is_key {
                    *key = value.into_owned();
                }
            }
            Event::MappingStart { .. } => open.push((String::new(), Some(true))),
            Event::SequenceStart { .. } => {
                let key = key.clone();
                open.push((key, None));
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => drop(open.pop()),
            _ => {}
        }
    }
    true
}

/// The scalars that were quoted in kustomize's input. kustomize drops the quotes of `"${N}"`, which
/// would turn the value `004` into a number.
#[derive(Clone, Default)]
pub struct Quoting {
    quoted: HashSet<String>,
    /// Each key and text, and whether it was quoted. This decides for a text that occurs both
    /// quoted and plain.
    under_key: HashSet<(String, String, bool)>,
}

impl Quoting {
    pub fn learn(&mut self, text: &str, depth: usize) {
        scalars(text, |key, value, style| {
            if !value.contains("${") {
                return;
            }
            if key.starts_with("patch") && depth < MAX_INLINE {
                self.learn(value, depth + 1);
            }
            self.quoted.extend((style != Style::Plain).then(|| value.to_owned()));
            self.under_key.insert((key.to_owned(), value.to_owned(), style != Style::Plain));
        });
    }

    pub fn is_empty(&self) -> bool {
        self.quoted.is_empty()
    }

    pub fn was_quoted(&self, key: &str, text: &str) -> bool {
        let was = |quoted| self.under_key.contains(&(key.to_owned(), text.to_owned(), quoted));
        self.quoted.contains(text) && (was(true) || !was(false))
    }
}
