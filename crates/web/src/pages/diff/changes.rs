//! A comparison as a list of objects, each with a line diff of its changed fields.

use freshet_apply::ChangeKind;
use freshet_ops::diff::lines::{LineKind, explain, lines_of};
use freshet_ops::diff::{Change, Comparison};
use freshet_ops::with_commas;
use maud::{Markup, html};

use crate::widgets::{self, count};

/// A browser takes seconds to read many more lines. Every object is named all the same.
const MAX_LINES: usize = 120_000;
/// One large CRD must not use up the room of the other objects.
const MAX_OBJECT_LINES: usize = 30_000;
/// An object is open if it has at most this many lines, and the page is not long yet.
const OPEN_OBJECT_LINES: usize = 80;
const OPEN_LINES: usize = 600;
/// With more new objects than this, their list says more than their content.
const OPEN_CREATIONS: usize = 5;

/// A deletion matters most, and a new object least.
const ORDER: [(ChangeKind, &str, &str); 3] = [
    (ChangeKind::Delete, "bad", "Delete"),
    (ChangeKind::Configure, "warn", "Change"),
    (ChangeKind::Create, "good", "Create"),
];

pub fn show(comparison: &Comparison) -> Markup {
    let Comparison { changes, failures, .. } = comparison;
    let (mut used, mut objects, mut tally) = (Used::default(), Vec::new(), Vec::new());
    for (kind, class, verb) in ORDER {
        let own: Vec<_> = changes.iter().filter(|change| change.verb == kind).collect();
        let label = html! { span class={ "verb " (class) } { (kind.sign()) " " (verb) } };
        let may_open = kind != ChangeKind::Create || own.len() <= OPEN_CREATIONS;
        objects.extend(own.iter().map(|change| object(change, &label, may_open, &mut used)));
        tally.extend(
            (!own.is_empty())
                .then(|| format!("{} to {}", with_commas(&own.len()), verb.to_lowercase())),
        );
    }
    html! {
        @if changes.is_empty() && failures.is_empty() { (widgets::note("There is no difference.")) }
        @if !failures.is_empty() {
            details.note.warn open[failures.len() <= 5] {
                summary { (count(failures.len(), "object")) " could not be compared" }
                @for failure in failures { p { (failure) } }
            }
        }
        @if used.cut_objects > 0 {
            p.note.warn {
                "This page leaves out some lines of " (count(used.cut_objects, "object"))
                ". The command " code { "freshet diff" } " prints them all."
            }
        }
        @if changes.len() > 1 { p.tally.faint { (tally.join(", ")) } }
        div.changes { @for object in objects { (object) } }
    }
}

#[derive(Default)]
struct Used {
    lines: usize,
    open_lines: usize,
    cut_objects: usize,
}

fn object(change: &Change, label: &Markup, may_open: bool, used: &mut Used) -> Markup {
    let mut lines: Vec<_> = change.fields.iter().flat_map(lines_of).collect();
    let total = lines.len();
    lines.truncate(MAX_OBJECT_LINES.min(MAX_LINES - used.lines));
    let is_open = may_open && total <= OPEN_OBJECT_LINES && used.open_lines < OPEN_LINES;
    used.lines += lines.len();
    used.open_lines += if is_open { total } else { 0 };
    used.cut_objects += usize::from(lines.len() < total);

    let title = html! {
        (label) " "
        strong { (change.object) }
        @if let Some(note) = change.note { span.faint { " (" (explain(note)) ")" } }
    };
    html! {
        @if total == 0 {
            p.change { (title) }
        } @else {
            details.change open[is_open] {
                summary { (title) @if !is_open { span.faint { " · " (count(total, "line")) } } }
                div.lines {
                    @for (kind, text) in &lines {
                        @match kind {
                            LineKind::Path => div.path { (text) },
                            LineKind::Removed => del { "- " (text) },
                            LineKind::Added => ins { "+ " (text) },
                            LineKind::Context | LineKind::Gap => div { "  " (text) },
                        }
                    }
                    @if lines.len() < total { div.path { "… and " (with_commas(&(total - lines.len()))) " more lines" } }
                }
            }
        }
    }
}
