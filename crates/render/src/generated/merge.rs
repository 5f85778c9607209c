//! Puts the random parts of an earlier text into the text of a new render. No I/O.
//!
//! A hole gets its earlier content if its stand-in is the same, and so its inputs are. All else comes
//! from the new render. So a URL keeps its password, and gets its new host.

use std::cmp::Reverse;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::bcrypt_hash::is_outdated_hash;
use super::encoding::{MAX_DEPTH, Replacements, decode};
use super::holes::{Hole, align, common_end, common_start, holes, words};

/// How much of a line's start must match, for a part of an old file to be taken for a hole.
const LABEL_LENGTH: usize = 6;

/// One field, then and now.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    pub new: &'a str,
    /// The probe of `new` or, if there is none, the second render.
    pub probe: &'a str,
    pub old: &'a str,
    /// The probe of `old`. A value from the cluster or from the first release has none.
    pub old_probe: Option<&'a str>,
}

/// Merges the fields of one render.
pub struct Merger<'a> {
    pub chart_values: &'a Value,
    /// Whether a hole with this new content must not get its earlier content.
    pub must_renew: &'a dyn Fn(&str) -> bool,
    /// What was put in the place of what.
    pub replacements: Replacements,
}

impl Merger<'_> {
    pub fn merge(&mut self, texts: Texts<'_>) -> String {
        self.merge_at(texts, 0)
    }

    fn merge_at(&mut self, texts: Texts<'_>, depth: usize) -> String {
        if let Some(merged) = self.merge_encoded(texts, depth) {
            return merged;
        }
        let Texts { new, probe, old, old_probe } = texts;
        let new_holes = holes(new, probe);
        let old_holes = match old_probe {
            Some(old_probe) => holes(old, old_probe),
            None => guess_holes(texts, &new_holes),
        };
        let twins = pair_up(texts, &new_holes, &old_holes);
        let mut merged = String::new();
        let mut copied = 0;
        let mut is_any_renewed = false;
        for (hole, twin) in new_holes.iter().zip(twins) {
            let fresh = &new[hole.range.clone()];
            let inner = twin.map(|twin| Texts {
                new: fresh,
                probe: hole.stand_in,
                old: &old[twin.range.clone()],
                old_probe: old_probe.and(Some(twin.stand_in)),
            });
            is_any_renewed |= (self.must_renew)(fresh);
            merged += &new[copied..hole.range.start];
            merged += &inner.and_then(|inner| self.fill(inner, depth)).unwrap_or(fresh.into());
            copied = hole.range.end;
        }
        // With the same inputs the text stays, even if its holes were not found exactly.
        if old_probe == Some(probe) && !is_any_renewed {
            return old.into();
        }
        merged + &new[copied..]
    }

    /// The content of one hole. `None` if it stays as it was rendered.
    fn fill(&mut self, hole: Texts<'_>, depth: usize) -> Option<String> {
        if let Some(merged) = self.merge_encoded(hole, depth) {
            return Some(merged);
        }
        let has_same_inputs = match hole.old_probe {
            Some(old_probe) => old_probe == hole.probe,
            None => !is_outdated_hash(hole.new, hole.old, self.chart_values),
        };
        (has_same_inputs && !(self.must_renew)(hole.new)).then(|| {
            self.replacements.add(hole.new, hole.old);
            hole.old.into()
        })
    }

    /// Merges what is inside, if all texts are in base64.
    fn merge_encoded(&mut self, texts: Texts<'_>, depth: usize) -> Option<String> {
        let new = decode(texts.new).filter(|_| depth < MAX_DEPTH)?;
        let (probe, old) = (decode(texts.probe)?, decode(texts.old)?);
        let old_probe = match texts.old_probe {
            Some(encoded) => Some(decode(encoded)?),
            None => None,
        };
        let inner = Texts { new: &new, probe: &probe, old: &old, old_probe: old_probe.as_deref() };
        Some(BASE64_STANDARD.encode(self.merge_at(inner, depth + 1)))
    }
}

/// For each new hole, the old hole that it is. Holes with the same stand-in pair first, and among
/// those the holes whose surroundings agree most.
fn pair_up<'a>(
    texts: Texts<'_>,
    new: &[Hole<'_>],
    old: &'a [Hole<'a>],
) -> Vec<Option<&'a Hole<'a>>> {
    if texts.old_probe == Some(texts.probe) && new.len() == old.len() {
        return old.iter().map(Some).collect();
    }
    let mut pairs = Vec::new();
    for (index, hole) in new.iter().enumerate() {
        for (old_index, twin) in old.iter().enumerate() {
            let (before, after) = likeness(texts, &hole.range, &twin.range);
            pairs.push((hole.stand_in == twin.stand_in, before + after, index, old_index));
        }
    }
    pairs.sort_by_key(|(is_same, likeness, ..)| Reverse((*is_same, *likeness)));
    let mut twins = vec![None; new.len()];
    let mut is_taken = vec![false; old.len()];
    for (is_same, _, index, old_index) in pairs {
        let may_pair = is_same || texts.old_probe.is_some();
        if may_pair && twins[index].is_none() && !std::mem::replace(&mut is_taken[old_index], true)
        {
            twins[index] = Some(&old[old_index]);
        }
    }
    twins
}

/// How many bytes agree before two holes, and after them in their lines.
fn likeness(texts: Texts<'_>, new: &Range<usize>, old: &Range<usize>) -> (usize, usize) {
    let rest_of_line = texts.new[new.end..].split('\n').next().unwrap_or_default();
    let before = common_end(&texts.new[..new.start], &texts.old[..old.start]);
    (before, common_start(rest_of_line, &texts.old[old.end..]))
}

/// The holes of an old text that has no probe. Each has the stand-in of the new hole that it may be.
fn guess_holes<'a>(texts: Texts<'_>, new_holes: &[Hole<'a>]) -> Vec<Hole<'a>> {
    let ranges: Vec<_> = new_holes.iter().map(|hole| hole.range.clone()).collect();
    let aligned = align(texts.old, texts.new, &ranges).map(|found| {
        let holes = found.into_iter().zip(new_holes);
        holes.filter(|(range, hole)| may_be_earlier(texts, hole, range)).collect::<Vec<_>>()
    });
    let mut found = match aligned {
        Some(found) if found.len() == new_holes.len() => found,
        _ => new_holes.iter().filter_map(|hole| Some((search(texts, hole)?, hole))).collect(),
    };
    // Two holes may have found the same part, and only one of them is to get it.
    found.sort_by_key(|(range, hole)| (range.start, Reverse(likeness(texts, &hole.range, range))));
    found.dedup_by_key(|(range, _)| range.clone());
    found.into_iter().map(|(range, hole)| Hole { range, stand_in: hole.stand_in }).collect()
}

/// Whether `range` of the old text may be what `hole` had, and nothing more.
fn may_be_earlier(texts: Texts<'_>, hole: &Hole<'_>, range: &Range<usize>) -> bool {
    let (fresh, old) = (&texts.new[hole.range.clone()], &texts.old[range.clone()]);
    // A word that the stand-in has too is not random.
    let is_fixed = |word: &&str| words(hole.stand_in).any(|it| hole.stand_in[it] == **word);
    let (fixed, random): (Vec<_>, Vec<_>) = words(fresh).map(|it| &fresh[it]).partition(is_fixed);
    let is_only_reordered = random.is_empty() && !fixed.is_empty();
    let is_word = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    let pem_blocks = |text: &str| text.matches("-----BEGIN ").count();
    let is_pem =
        |text: &str| text.trim_end().ends_with("-----") && pem_blocks(text) == pem_blocks(fresh);
    !is_only_reordered
        && fixed.iter().all(|word| word.len() < 4 || old.contains(word))
        && (fresh.len() == old.len()
            || fresh == texts.new && fixed.is_empty() && !old.is_empty()
            || is_word(fresh) && is_word(old)
            || is_pem(fresh) && is_pem(old))
}

/// The part of the old text that has the length, the kind of characters and the neighbours of
/// `hole`, and that the new text lacks.
fn search(texts: Texts<'_>, hole: &Hole<'_>) -> Option<Range<usize>> {
    let Texts { new, old, .. } = texts;
    let fresh = &new[hole.range.clone()];
    let (before, after) = (&new[..hole.range.start], &new[hole.range.end..]);
    let label = before.rsplit('\n').next().unwrap_or_default();
    let shortest_label =
        if new.trim_end().contains('\n') { label.len().min(LABEL_LENGTH) } else { 0 };
    let is_word = |text: &str| text.chars().all(char::is_alphanumeric);
    let windows = old.char_indices().map(|(at, _)| at..at + fresh.len());
    let candidates = windows.filter(|range| {
        old.get(range.clone()).is_some_and(|part| {
            old[..range.start].chars().next_back() == before.chars().next_back()
                && old[range.end..].chars().next() == after.chars().next()
                && (is_word(part) || !is_word(fresh))
                && likeness(texts, &hole.range, range).0 >= shortest_label
                && may_be_earlier(texts, hole, range)
                && !new.contains(part)
        })
    });
    candidates.max_by_key(|range| likeness(texts, &hole.range, range))
}
