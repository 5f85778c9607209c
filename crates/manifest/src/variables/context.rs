//! Finds the YAML context of each placeholder: plain, quoted, in a block scalar, or to be left
//! alone.
//!
//! A document with placeholders may not be valid YAML. So a *probe* is parsed instead: the same
//! text, with a token in place of each placeholder.

use serde_json::Value;

use super::quoting::{Quoting, Style, scalars};
use super::syntax::Occurrence;
use super::tokens::Tokens;
use crate::list::{Document, flatten};
use crate::{Limits, Location, Object, Patch, json, yaml};

const OPT_OUTS: [(&str, &str, &str); 3] = [
    ("annotations", "freshet.dev/substitute", "false"),
    ("annotations", "kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    ("labels", "kustomize.toolkit.fluxcd.io/substitute", "disabled"),
];
/// Part of every opt-out key. A text without it cannot opt out.
pub const OPT_OUT_HINT: &str = "/substitute";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// In a comment, or in an object that has opted out.
    Untouched,
    /// The value is inserted as YAML.
    Plain,
    Quoted,
    Block,
    /// In a scalar whose quotes kustomize has dropped.
    Unquoted,
}

pub struct ContextFinder<'a> {
    pub tokens: &'a Tokens,
    pub quoting: &'a Quoting,
    /// The patches that may add an opt-out annotation.
    pub patches: &'a [Patch],
    pub limits: &'a Limits,
}

impl ContextFinder<'_> {
    pub fn contexts(&self, text: &str, occurrences: &[Occurrence<'_>]) -> Vec<Context> {
        let may_opt_out = text.contains(OPT_OUT_HINT) || !self.patches.is_empty();
        if may_opt_out && self.opted_out(text).is_some_and(|(_, all)| all) {
            return vec![Context::Untouched; occurrences.len()];
        }
        // A placeholder alone on its line may expand to mapping entries, or to nothing. So it is
        // first tried as a comment.
        let mut probe = self.probe(text, occurrences, "#");
        let mut contexts = self.parsed(&probe, text, occurrences).unwrap_or_else(|| {
            probe = self.probe(text, occurrences, "");
            self.parsed(&probe, text, occurrences).unwrap_or_else(|| guessed(text, occurrences))
        });
        if may_opt_out && let Some((objects, _)) = self.opted_out(&probe) {
            for (index, _) in self.tokens.within(&objects) {
                contexts[index] = Context::Untouched;
            }
        }
        contexts
    }

    fn probe(&self, text: &str, occurrences: &[Occurrence<'_>], lone_prefix: &str) -> String {
        let mut probe = String::with_capacity(text.len());
        let mut at = 0;
        for (index, occurrence) in occurrences.iter().enumerate() {
            let before = if is_alone(text, occurrence) { lone_prefix } else { "" };
            probe.extend([&text[at..occurrence.range.start], before, &self.tokens.word(index)]);
            at = occurrence.range.end;
        }
        probe + &text[at..]
    }

    fn parsed(
        &self,
        probe: &str,
        text: &str,
        occurrences: &[Occurrence<'_>],
    ) -> Option<Vec<Context>> {
        let outside_scalars = |occurrence| {
            if is_alone(text, occurrence) { Context::Plain } else { Context::Untouched }
        };
        let mut contexts: Vec<_> = occurrences.iter().map(outside_scalars).collect();
        let written = |scalar: &str| {
            self.tokens.replace(scalar, |index| Some(&text[occurrences.get(index)?.range.clone()]))
        };
        let is_yaml = scalars(probe, |key, value, style| {
            let context = match style {
                Style::Quoted => Context::Quoted,
                Style::Block => Context::Block,
                Style::Plain
                    if !self.quoting.is_empty()
                        && self.quoting.was_quoted(&written(key), &written(value)) =>
                {
                    Context::Unquoted
                }
                Style::Plain => Context::Plain,
            };
            self.tokens.within(value).for_each(|(index, _)| contexts[index] = context);
        });
        is_yaml.then_some(contexts)
    }

    /// The JSON of the objects that opt out, and whether all objects do. `None` if the text cannot
    /// be parsed.
    fn opted_out(&self, text: &str) -> Option<(String, bool)> {
        let mut found = String::new();
        let mut has_others = false;
        let mut look = |document: Document| {
            if opts_out(&document.value) {
                found += &document.value.to_string();
                return Ok(());
            }
            let look_at_object = &mut |object: Object| {
                let body = object.body().to_string();
                if self.is_opted_out(object) {
                    found += &body;
                } else {
                    has_others = true;
                }
                Ok(())
            };
            // The text may be a patch, which has placeholders but is not a valid object.
            let unplaced = Document { location: Location::default(), ..document };
            has_others |= flatten(unplaced, look_at_object).is_err();
            Ok(())
        };
        yaml::documents(
            text,
            self.limits,
            &mut crate::limits::Usage::default(),
            &|_| {},
            &mut look,
        )
        .or_else(|_| json::documents(text, self.limits, &|_| {}, &mut look))
        .ok()?;
        let is_all = !has_others && !found.is_empty();
        Some((found, is_all))
    }

    fn is_opted_out(&self, object: Object) -> bool {
        let mut objects = vec![object];
        for patch in self.patches {
            let before = objects.clone();
            objects = patch.apply(objects, self.limits).map_or(before, |(objects, _)| objects);
        }
        objects.iter().all(|object| opts_out(object.body()))
    }
}

fn opts_out(object: &Value) -> bool {
    OPT_OUTS.iter().any(|(map, key, value)| object["metadata"][map][key] == *value)
}

fn is_alone(text: &str, occurrence: &Occurrence<'_>) -> bool {
    let before = text[..occurrence.range.start].trim_end_matches([' ', '\t']);
    let after = text[occurrence.range.end..].trim_start_matches([' ', '\t', '\r']);
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
}

/// Guesses the contexts from the quotes on each line. For a text whose probe is not YAML either,
/// such as a stream of JSON values.
fn guessed(text: &str, occurrences: &[Occurrence<'_>]) -> Vec<Context> {
    let mut quote = None;
    let mut last = '\n';
    let mut at = 0;
    let context_of = |occurrence: &Occurrence<'_>| {
        for c in text[at..occurrence.range.start].chars() {
            let is_escaped = quote == Some('"') && last == '\\';
            match (quote, c) {
                (_, '\n') => quote = None,
                (None, '"' | '\'') if "\n:-[{,'".contains(last) => quote = Some(c),
                (Some(open), _) if open == c && !is_escaped => quote = None,
                _ => {}
            }
            if is_escaped {
                last = '_';
            } else if c != ' ' {
                last = c;
            }
        }
        last = '}';
        at = occurrence.range.end;
        if quote.is_some() { Context::Quoted } else { Context::Plain }
    };
    occurrences.iter().map(context_of).collect()
}
