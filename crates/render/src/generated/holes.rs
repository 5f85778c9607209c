//! Finds the random parts of a text, by comparing the text with its probe. No I/O.
//!
//! In `postgres://app:Kq3x9T@db`, whose probe is `postgres://app:x5d4f@db`, there is one *hole*:
//! `Kq3x9T`. All that lies between the holes is the same in both.

use std::collections::HashSet;
use std::ops::Range;

/// A random part of a text.
#[derive(Debug, Clone, PartialEq)]
pub struct Hole<'a> {
    /// Where it is in the text.
    pub range: Range<usize>,
    /// What the probe has in its place.
    pub stand_in: &'a str,
}

/// The holes of `text`, in order. A part that has only the probe's words, in another order, is none.
pub fn holes<'a>(text: &str, probe: &'a str) -> Vec<Hole<'a>> {
    if let Some(holes) = by_words(text, probe) {
        return holes;
    }
    let fixed: HashSet<_> = words(probe).map(|word| &probe[word]).collect();
    let is_random = |part: &str| words(part).any(|word| !fixed.contains(&part[word]));
    let mut holes = by_lines(text, probe).unwrap_or_else(|| by_ends(text, probe));
    holes.retain(|hole| is_random(&text[hole.range.clone()]));
    holes
}

/// Each run of letters and digits, with the padding of base64.
pub fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let end_of = move |from: usize, is_in: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_in(byte)).count()
    };
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = end_of(at, |byte| !byte.is_ascii_alphanumeric());
        at = end_of(start, u8::is_ascii_alphanumeric);
        let padded = end_of(at, |byte| *byte == b'=');
        if (padded - start).is_multiple_of(4)
            && !bytes.get(padded).is_some_and(u8::is_ascii_alphanumeric)
        {
            at = padded;
        }
        (start < at).then_some(start..at)
    })
}

/// Where `holes`, which are those of `model`, are in `text`. `None` unless all that lies between
/// them in `model` is in `text` too.
pub fn align(text: &str, model: &str, holes: &[Range<usize>]) -> Option<Vec<Range<usize>>> {
    let Some(first) = holes.first() else { return (text == model).then(Vec::new) };
    let mut at = text.starts_with(&model[..first.start]).then_some(first.start)?;
    let mut found = Vec::new();
    for (index, hole) in holes.iter().enumerate() {
        let next = holes.get(index + 1);
        let fixed = &model[hole.end..next.map_or(model.len(), |next| next.start)];
        let length = match next {
            Some(_) => text[at..].find(fixed)?,
            None => text[at..].strip_suffix(fixed)?.len(),
        };
        found.push(at..at + length);
        at += length + fixed.len();
    }
    Some(found)
}

/// Takes each word of the probe that the text lacks for a stand-in.
fn by_words<'a>(text: &str, probe: &'a str) -> Option<Vec<Hole<'a>>> {
    let known: HashSet<_> = words(text).map(|word| &text[word]).collect();
    let is_missing = |word: &str| !known.contains(word) && !text.contains(word);
    let stand_ins: Vec<_> = words(probe).filter(|word| is_missing(&probe[word.clone()])).collect();
    let ranges = align(text, probe, &stand_ins)?;
    let holes =
        ranges.into_iter().zip(stand_ins).map(|(range, it)| Hole { range, stand_in: &probe[it] });
    Some(holes.collect())
}

fn by_lines<'a>(text: &str, probe: &'a str) -> Option<Vec<Hole<'a>>> {
    if text.split('\n').count() != probe.split('\n').count() || text.contains("-----BEGIN ") {
        return None;
    }
    let mut all = Vec::new();
    let mut at = 0;
    for (line, model) in text.split('\n').zip(probe.split('\n')) {
        let holes = by_words(line, model).unwrap_or_else(|| by_ends(line, model));
        all.extend(
            holes
                .into_iter()
                .map(|it| Hole { range: it.range.start + at..it.range.end + at, ..it }),
        );
        at += line.len() + 1;
    }
    Some(all)
}

/// One hole, from the first word that differs to the last.
fn by_ends<'a>(text: &str, probe: &'a str) -> Vec<Hole<'a>> {
    let is_in_word = |c: char| c.is_alphanumeric();
    let start = text[..common_start(text, probe)].trim_end_matches(is_in_word).len();
    let end = common_end(&text[start..], &probe[start..]);
    let end = text[text.len() - end..].trim_start_matches(is_in_word).len();
    vec![Hole { range: start..text.len() - end, stand_in: &probe[start..probe.len() - end] }]
}

/// The length of what both texts begin with.
pub fn common_start(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

/// The length of what both texts end with.
pub fn common_end(one: &str, other: &str) -> usize {
    let pairs = one.chars().rev().zip(other.chars().rev());
    pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_may_have_any_characters_and_any_length() {
        let pem = "|\n  -----BEGIN A-----\n  a/b\n  -----END A-----";
        for (text, probe, expected) in [
            ("a://b:é@/d@db/x", "a://b:x5d4f@db/x", &["é@/d"][..]),
            ("key=$%&\nauth=YWJj\n", "key=x5d4f\nauth=eDVkNA==\n", &["$%&", "YWJj"]),
            (&format!("ca: {pem}\nb: Kq3x"), "ca: c5d4f\nb: x5d4f", &[pem, "Kq3x"]),
            ("at: 2027-03-11\nb: Kq3x", "at: 1971-02-03\nb: x5d4f", &["2027-03-11", "Kq3x"]),
            ("b=2\na=1\nc=Kq3x", "a=1\nb=2\nc=x5d4f", &["Kq3x"]),
            ("fixed", "fixed", &[]),
        ] {
            let found: Vec<_> = holes(text, probe).into_iter().map(|it| &text[it.range]).collect();
            assert_eq!(found, expected);
        }
    }
}
