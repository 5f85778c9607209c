//! Computes a placeholder's value: defaults, case changes, substrings, trimming and replacement.

use std::collections::BTreeMap;

use super::Variable;
use super::syntax::{Form, Part, Placeholder, ReplaceMode};

pub enum Piece {
    /// A default. It is the manifest's own text, so YAML escapes in it still apply.
    Literal(String),
    /// Text that comes from a variable.
    FromVariable { text: String, is_secret: bool },
}

impl Piece {
    pub fn text(&self) -> &str {
        let (Self::Literal(text) | Self::FromVariable { text, .. }) = self;
        text
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::FromVariable { is_secret: true, .. })
    }
}

pub struct Evaluator<'a> {
    pub values: &'a BTreeMap<String, Variable>,
    /// How many more bytes may be read or produced. Nested replacements can multiply the size.
    pub budget: &'a mut usize,
}

impl Evaluator<'_> {
    /// Returns `None` when the budget runs out. An unset variable is empty.
    pub fn evaluate(&mut self, placeholder: &Placeholder<'_>) -> Option<Vec<Piece>> {
        let Placeholder { name, form, arguments: [first, second] } = placeholder;
        let variable = self.values.get(*name);
        let value = variable.map_or("", |variable| &variable.value);
        self.spend(value.len())?;
        let mut is_secret = variable.is_some_and(|variable| variable.is_secret);
        let mut joined = |this: &mut Self, parts| {
            let pieces = this.pieces(parts)?;
            is_secret |= pieces.iter().any(Piece::is_secret);
            Some(pieces.iter().map(Piece::text).collect::<String>())
        };
        let text = match *form {
            Form::Default if value.is_empty() => return self.pieces(first),
            Form::Value | Form::Default => value.to_owned(),
            Form::Length => value.chars().count().to_string(),
            Form::Case { upper, all } => recased(value, upper, all),
            Form::Substring => substring(value, &joined(self, first)?, &joined(self, second)?),
            Form::Trim { suffix, longest } => {
                let pattern = joined(self, first)?;
                self.spend(value.len().saturating_mul(pattern.len()))?;
                trimmed(value, &pattern, suffix, longest).to_owned()
            }
            Form::Replace(which) => {
                let old = joined(self, first)?;
                let new = joined(self, second)?;
                let times = if which == ReplaceMode::All { value.matches(&old).count() } else { 1 };
                self.spend(times.saturating_mul(new.len()))?;
                replaced(value, &old, &new, which)
            }
        };
        Some(vec![Piece::FromVariable { text, is_secret }])
    }

    fn pieces(&mut self, parts: &[Part<'_>]) -> Option<Vec<Piece>> {
        let mut pieces = Vec::new();
        for part in parts {
            match part {
                Part::Text(text) => pieces.push(Piece::Literal((*text).to_owned())),
                Part::Placeholder(inner) => pieces.extend(self.evaluate(inner)?),
            }
        }
        Some(pieces)
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.budget.checked_sub(bytes).map(|left| *self.budget = left)
    }
}

fn recased(value: &str, upper: bool, all: bool) -> String {
    let first = value.chars().next().map_or(0, char::len_utf8);
    let (changed, rest) = value.split_at(if all { value.len() } else { first });
    (if upper { changed.to_uppercase() } else { changed.to_lowercase() }) + rest
}

/// An offset or length that is not a number gives the whole value. A negative number counts from
/// the end.
fn substring(value: &str, offset: &str, length: &str) -> String {
    let count = value.chars().count();
    let position = |text: &str, from: usize| {
        let number: isize = text.trim().parse().ok()?;
        Some(if number < 0 { count } else { from }.saturating_add_signed(number))
    };
    let span = position(offset, 0).and_then(|start| {
        Some((start, if length.is_empty() { count } else { position(length, start)? }))
    });
    let (start, end) = span.unwrap_or((0, count));
    value.chars().take(end).skip(start).collect()
}

fn replaced(value: &str, old: &str, new: &str, which: ReplaceMode) -> String {
    let result = match which {
        ReplaceMode::Prefix => value.strip_prefix(old).map(|rest| [new, rest].concat()),
        ReplaceMode::Suffix => value.strip_suffix(old).map(|rest| [rest, new].concat()),
        _ if old.is_empty() => None,
        ReplaceMode::First => Some(value.replacen(old, new, 1)),
        ReplaceMode::All => Some(value.replace(old, new)),
    };
    result.unwrap_or_else(|| value.to_owned())
}

enum Glob {
    Star,
    /// One character in these ranges or, if the flag is set, outside them.
    One(Vec<(char, char)>, bool),
}

fn globs(pattern: &str) -> Vec<Glob> {
    let chars: Vec<_> = pattern.chars().collect();
    let last_close = chars.iter().rposition(|&c| c == ']');
    let mut globs = Vec::new();
    let mut rest = &chars[..];
    loop {
        let closes = last_close.is_some_and(|at| at > chars.len() - rest.len());
        let glob;
        (glob, rest) = match rest {
            [] => return globs,
            ['*', rest @ ..] => (Glob::Star, rest),
            ['?', rest @ ..] => (Glob::One(Vec::new(), true), rest),
            ['[', rest @ ..] if closes => {
                let (class, rest) = rest.split_at(rest.iter().take_while(|&&c| c != ']').count());
                (class_of(class), &rest[1..])
            }
            ['\\', c, rest @ ..] | [c, rest @ ..] => (Glob::One(vec![(*c, *c)], false), rest),
        };
        globs.push(glob);
    }
}

fn class_of(class: &[char]) -> Glob {
    let is_negated = matches!(class, ['^' | '!', ..]);
    let mut ranges = Vec::new();
    let mut rest = &class[usize::from(is_negated)..];
    loop {
        let range;
        (range, rest) = match rest {
            [] => return Glob::One(ranges, is_negated),
            [low, '-', high, rest @ ..] => ((*low, *high), rest),
            [only, rest @ ..] => ((*only, *only), rest),
        };
        ranges.push(range);
    }
}

/// Removes the prefix or suffix that matches a glob. Makes one pass over the value, and tracks
/// every pattern position that can be reached, so there is no backtracking.
fn trimmed<'v>(value: &'v str, pattern: &str, suffix: bool, longest: bool) -> &'v str {
    let mut globs = globs(pattern);
    let mut chars = value.chars();
    if suffix {
        globs.reverse();
    }
    let mut reached = vec![false; globs.len() + 1];
    let mut kept = value;
    reached[0] = true;
    loop {
        for (at, glob) in globs.iter().enumerate() {
            reached[at + 1] |= reached[at] && matches!(glob, Glob::Star);
        }
        if reached[globs.len()] {
            kept = chars.as_str();
            if !longest {
                return kept;
            }
        }
        let Some(c) = (if suffix { chars.next_back() } else { chars.next() }) else { return kept };
        reached[globs.len()] = false;
        for (at, glob) in globs.iter().enumerate().rev() {
            if let Glob::One(ranges, is_negated) = glob {
                let is_within = ranges.iter().any(|&(low, high)| (low..=high).contains(&c));
                let was_here = std::mem::take(&mut reached[at]);
                reached[at + 1] |= was_here && is_within != *is_negated;
            }
        }
    }
}
