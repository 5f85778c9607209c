//! Parses a large YAML stream on two threads.
//!
//! A `---` line begins a document in any context, so the text can be split there.

use std::thread;

use super::documents;
use crate::limits::Usage;
use crate::list::Document;
use crate::text::count_line_breaks;
use crate::{Limits, Problem};

/// A smaller text is parsed in about a millisecond, so it is not split.
const MIN_PARALLEL_BYTES: usize = 64 << 10;

/// Returns the same documents as [`documents`]. `None` if the text cannot be split or has an error:
/// the caller then uses [`documents`], which reports errors.
pub fn parse_in_parallel(text: &str, limits: &Limits, usage: &mut Usage) -> Option<Vec<Document>> {
    if text.len() < MIN_PARALLEL_BYTES { None } else { split(text, middle(text)?, limits, usage) }
}

/// The offset of the `---` line that is nearest to the middle.
fn middle(text: &str) -> Option<usize> {
    // A `%` directive belongs to the `---` after it, and a lone carriage return would change the
    // line numbers.
    if text.starts_with('%') || text.contains("\n%") || text.contains('\r') {
        return None;
    }
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let markers = [before.rfind("\n---\n"), after.find("\n---\n").map(|at| before.len() + at)];
    markers.into_iter().flatten().map(|at| at + 1).min_by_key(|at| at.abs_diff(before.len()))
}

fn split(text: &str, at: usize, limits: &Limits, usage: &mut Usage) -> Option<Vec<Document>> {
    let (first, second) = text.split_at(at);
    let limits = usage.half_of_remaining(limits);
    let read = |text| {
        let mut all = Vec::new();
        let mut usage = Usage::default();
        let keep = |document| {
            // Limit the count here, because empty documents use up no other limit.
            (all.len() < limits.objects).then(|| all.push(document)).ok_or(Problem::Empty.into())
        };
        documents(text, &limits, &mut usage, &|_| {}, keep).ok().map(|()| (all, usage))
    };
    let (lines, (mut all, own), (rest, others)) = thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, || read(second)).ok()?;
        let lines = count_line_breaks(first.as_bytes());
        let own = read(first);
        let other = other.join().ok()?;
        Some((lines, own?, other?))
    })?;
    // An empty block scalar gets the line number of the text after it, which the first half lacks.
    if all.last().is_some_and(|last| last.value.is_string()) {
        return None;
    }
    let count = all.len();
    all.extend(rest.into_iter().map(|mut document| {
        let Document { location, item_lines, .. } = &mut document;
        location.document.iter_mut().for_each(|number| *number += count);
        location.line.iter_mut().chain(item_lines).for_each(|line| *line += lines);
        document
    }));
    usage.add(own);
    usage.add(others);
    Some(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[rustfmt::skip]
    const LINES: [&str; 23] = [
        "---", "---", "---", "--- # c", "--- |", "...", "", "# c", "a: 1", "b: é", "c: |+", "d: >", "  e", "  ", "f: 'g", "  h'",
        "i: &j [1]", "k: *j", "items:", "- l", "%TAG ! tag:yaml.org,2002:", "m: !int '1'", "n: 1\r",
    ];

    fn shown(all: &[Document]) -> Vec<String> {
        all.iter().map(|it| format!("{} {:?} {:?}", it.value, it.location, it.item_lines)).collect()
    }

    proptest! {
            #![proptest_config(ProptestConfig {
                cases: 5000,
                rng_seed: RngSeed::Fixed(1),
                failure_persistence: None,
                ..ProptestConfig::default()
            })]

            #[test]
            fn two_halves_are_the_whole(lines in prop::collection::vec(prop::sample::select(&LINES[..]), 0..4), more in prop::collection::vec(prop::sample::select(&LINES[..]), 0..4)) {
                let text = format!("{}\n---\n{}\n", lines.join("\n"), more.join("\n"));
    let limits = Limits::default();
    let mut usage = [Usage::default(); 2];
                if let Some(halves) = middle(&text).and_then(|at| split(&text, at, &limits, &mut usage[0])) {
                    let mut whole = Vec::new();
                    let keep = |document| { whole.push(document); Ok(()) };
                    documents(&text, &limits, &mut usage[1], &|_| {}, keep).unwrap();
                    prop_assert_eq!((shown(&halves), usage[0]), (shown(&whole), usage[1]));
                }
            }
        }

    #[test]
    fn each_half_has_half_of_a_limit() {
        let text = "a: b\n---\n".repeat(10_000);
        let mut usage = Usage::default();
        assert_eq!(parse_in_parallel(&text, &Limits::default(), &mut usage).unwrap().len(), 10_001);
        let limits = Limits { parsed_bytes: 15 << 20, ..Limits::default() };
        assert!(parse_in_parallel(&text, &limits, &mut Usage::default()).is_some());
        assert!(parse_in_parallel(&text, &limits, &mut usage).is_none());
    }
}
