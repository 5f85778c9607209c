//! Where in a document each placeholder stands.
//!
//! A document with placeholders need not be YAML. So a *probe* is parsed, in which each is a token.

use serde_json::Value;

use super::quoting::{Quoting, Style, scalars};
use super::syntax::Spot;
use super::tokens::Tokens;
use crate::list::{Document, flatten};
use crate::{Limits, Location, Object, Patch, json, yaml};

const OPT_OUTS: [(&str, &str, &str); 3] = [
    ("annotations", "freshet.dev/substitute", "false"),
    ("annotations", "kustomize.toolkit.fluxcd.io/substitute", "disabled"),
    ("labels", "kustomize.toolkit.fluxcd.io/substitute", "disabled"),
];
/// What every opt-out has in it.
pub const OPT_OUT_HINT: &str = "/substitute";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// In a comment, or in an object that has opted out.
    Untouched,
    /// What it stands for is YAML.
    Plain,
    Quoted,
    Block,
    /// In a scalar whose quotes kustomize has dropped.
    Unquoted,
}

pub struct Surveyor<'a> {
    pub tokens: &'a Tokens,
    pub quoting: &'a Quoting,
    /// Those that may add an opt-out.
    pub patches: &'a [Patch],
    pub limits: &'a Limits,
}

impl Surveyor<'_> {
    pub fn contexts(&self, text: &str, spots: &[Spot<'_>]) -> Vec<Context> {
        let may_opt_out = text.contains(OPT_OUT_HINT) || !self.patches.is_empty();
        if may_opt_out && self.opted_out(text).is_some_and(|(_, all)| all) {
            return vec![Context::Untouched; spots.len()];
        }
        // One that has a line to itself may stand for entries of a mapping, or for none.
        let mut probe = self.probe(text, spots, "#");
        let mut contexts = self.parsed(&probe, text, spots).unwrap_or_else(|| {
            probe = self.probe(text, spots, "");
            self.parsed(&probe, text, spots).unwrap_or_else(|| guessed(text, spots))
        });
        if may_opt_out && let Some((objects, _)) = self.opted_out(&probe) {
            for (index, _) in self.tokens.within(&objects) {
                contexts[index] = Context::Untouched;
            }
        }
        contexts
    }

    fn probe(&self, text: &str, spots: &[Spot<'_>], before_loners: &str) -> String {
        let (mut probe, mut at) = (String::with_capacity(text.len()), 0);
        for (index, spot) in spots.iter().enumerate() {
            let before = if is_alone(text, spot) { before_loners } else { "" };
            probe.extend([&text[at..spot.range.start], before, &self.tokens.word(index)]);
            at = spot.range.end;
        }
        probe + &text[at..]
    }

    fn parsed(&self, probe: &str, text: &str, spots: &[Spot<'_>]) -> Option<Vec<Context>> {
        let outside_scalars =
            |spot| if is_alone(text, spot) { Context::Plain } else { Context::Untouched };
        let mut contexts: Vec<_> = spots.iter().map(outside_scalars).collect();
        let written = |scalar: &str| {
            self.tokens.replace(scalar, |index| Some(&text[spots.get(index)?.range.clone()]))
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

    /// The objects that opt out, as JSON, and whether those are all. `None` if it cannot be read.
    fn opted_out(&self, text: &str) -> Option<(String, bool)> {
        let (mut found, mut has_others) = (String::new(), false);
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
            // A patch is no object, and has placeholders too.
            let unplaced = Document { location: Location::default(), ..document };
            has_others |= flatten(unplaced, look_at_object).is_err();
            Ok(())
        };
        yaml::documents(
            text,
            self.limits,
            &mut crate::limits::Spent::default(),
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

fn is_alone(text: &str, spot: &Spot<'_>) -> bool {
    let before = text[..spot.range.start].trim_end_matches([' ', '\t']);
    let after = text[spot.range.end..].trim_start_matches([' ', '\t', '\r']);
    (before.is_empty() || before.ends_with('\n')) && (after.is_empty() || after.starts_with('\n'))
}

/// For what is no YAML even as a probe, such as JSON values in a row: by the quotes on each line.
fn guessed(text: &str, spots: &[Spot<'_>]) -> Vec<Context> {
    let (mut quote, mut last, mut at) = (None, '\n', 0);
    let context_of = |spot: &Spot<'_>| {
        for c in text[at..spot.range.start].chars() {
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
        (last, at) = ('}', spot.range.end);
        if quote.is_some() { Context::Quoted } else { Context::Plain }
    };
    spots.iter().map(context_of).collect()
}
