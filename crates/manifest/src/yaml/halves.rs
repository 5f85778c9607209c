//! A large stream, read by two threads. A line that is `---` begins a document wherever it stands.

use std::thread;

use super::documents;
use crate::limits::Spent;
use crate::list::Document;
use crate::text::count_line_breaks;
use crate::{Limits, Problem};

/// A smaller text is read in about a millisecond.
const LEAST_BYTES: usize = 64 << 10;

/// What [`documents`] would give. `None` if it is to be read by that, which alone words errors.
pub fn in_halves(text: &str, limits: &Limits, spent: &mut Spent) -> Option<Vec<Document>> {
    if text.len() < LEAST_BYTES { None } else { split(text, middle(text)?, limits, spent) }
}

/// The start of the marker that is nearest to the middle.
fn middle(text: &str) -> Option<usize> {
    // A directive belongs to the marker after it, and a carriage return may be a line of its own.
    if text.starts_with('%') || text.contains("\n%") || text.contains('\r') {
        return None;
    }
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let markers = [before.rfind("\n---\n"), after.find("\n---\n").map(|at| before.len() + at)];
    markers.into_iter().flatten().map(|at| at + 1).min_by_key(|at| at.abs_diff(before.len()))
}

fn split(text: &str, at: usize, limits: &Limits, spent: &mut Spent) -> Option<Vec<Document>> {
    let ((first, second), limits) = (text.split_at(at), spent.half_of_the_rest(limits));
    let read = |text| {
        let (mut all, mut spent) = (Vec::new(), Spent::default());
        let keep = |document| {
            // Empty documents cost nothing else.
            (all.len() < limits.objects).then(|| all.push(document)).ok_or(Problem::Empty.into())
        };
        documents(text, &limits, &mut spent, &|_| {}, keep).ok().map(|()| (all, spent))
    };
    let (lines, (mut all, own), (rest, others)) = thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, || read(second)).ok()?;
        let (lines, own) = (count_line_breaks(first.as_bytes()), read(first));
        let other = other.join().ok()?;
        Some((lines, own?, other?))
    })?;
    // The line of an empty block scalar is that of what follows it.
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
    spent.add(own);
    spent.add(others);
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
            let (limits, mut spent) = (Limits::default(), [Spent::default(); 2]);
            if let Some(halves) = middle(&text).and_then(|at| split(&text, at, &limits, &mut spent[0])) {
                let mut whole = Vec::new();
                let keep = |document| { whole.push(document); Ok(()) };
                documents(&text, &limits, &mut spent[1], &|_| {}, keep).unwrap();
                prop_assert_eq!((shown(&halves), spent[0]), (shown(&whole), spent[1]));
            }
        }
    }

    #[test]
    fn each_half_has_half_of_a_limit() {
        let (text, mut spent) = ("a: b\n---\n".repeat(10_000), Spent::default());
        assert_eq!(in_halves(&text, &Limits::default(), &mut spent).unwrap().len(), 10_001);
        let limits = Limits { parsed_bytes: 15 << 20, ..Limits::default() };
        assert!(in_halves(&text, &limits, &mut Spent::default()).is_some());
        assert!(in_halves(&text, &limits, &mut spent).is_none());
    }
}
