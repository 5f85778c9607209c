//! A comparison as text: a line for each object, and under it a line diff of each changed field.

use freshet_apply::ChangeKind;
use freshet_ops::diff::Change;
use freshet_ops::diff::lines::{LineKind, explain, lines_of};

use super::report::Section;
use crate::output::{BAD, FAINT, GOOD, PLAIN, Page, WARNING};

/// Writes the title, the notes, the changes, and the command that approves them.
pub fn write_section(page: &mut Page, section: &Section) {
    page.line(FAINT, format!("# {}", section.title));
    for note in &section.notes {
        page.line(FAINT, format!("#   {note}"));
    }
    for change in &section.changes {
        write_change(page, change);
    }
    if let Some(command) = &section.approval {
        page.line(FAINT, format!("# To apply it: {command}"));
    }
}

fn write_change(page: &mut Page, change: &Change) {
    let style = match change.verb {
        ChangeKind::Create => GOOD,
        ChangeKind::Configure => WARNING,
        ChangeKind::Delete => BAD,
    };
    page.push(style.bold(), heading_of(change)).line(FAINT, note_of(change));
    for (kind, text) in change.fields.iter().flat_map(lines_of) {
        let signed = format!("    {} {text}", kind.sign());
        match kind {
            LineKind::Path => page.line(PLAIN, format!("    {text}")),
            LineKind::Removed => page.line(BAD, signed),
            LineKind::Added => page.line(GOOD, signed),
            LineKind::Context | LineKind::Gap => page.line(FAINT, signed),
        }
    }
}

/// The sign and the object, such as `+ ConfigMap shop/settings`.
pub fn heading_of(change: &Change) -> String {
    format!("{} {}", change.verb.sign(), change.object)
}

/// What follows the heading. Empty for an ordinary change.
pub fn note_of(change: &Change) -> String {
    change.note.map(|note| format!("  ({})", explain(note))).unwrap_or_default()
}
