//! A comparison as text: a line for each object, and under it a line diff of each changed field.

use std::time::Duration;

use freshet_apply::ChangeKind;
use freshet_ops::diff::{Change, ChangeNote, FieldChange};
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::report::Section;
use crate::output::{BAD, FAINT, GOOD, PLAIN, Page, WARNING};

/// How many unchanged lines are shown before and after a change.
const CONTEXT_LINES: usize = 2;
/// A line diff that takes longer is still correct, but may not be the shortest.
const LINE_DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// What a line under an object is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// The path of a field.
    Path,
    /// A line of the old value.
    Removed,
    /// A line of the new value.
    Added,
    /// A line of both values.
    Context,
    /// Stands for lines of both values that are left out.
    Gap,
}

impl LineKind {
    /// The character that begins such a line in a unified diff.
    pub fn sign(self) -> char {
        match self {
            Self::Removed => '-',
            Self::Added => '+',
            Self::Path | Self::Context | Self::Gap => ' ',
        }
    }
}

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

/// A note's own text is also its value in JSON, where programs may match on it.
fn explain(note: ChangeNote) -> String {
    match note {
        ChangeNote::Hook => "a hook that will run".into(),
        ChangeNote::KeptUnlessAnnotated => {
            "no longer in the source; kept unless annotated with freshet.dev/prune=true".into()
        }
        _ => note.to_string(),
    }
}

/// The field's path, and a line diff of its values.
pub fn lines_of(FieldChange { path, before, after, .. }: &FieldChange) -> Vec<(LineKind, String)> {
    let mut shown = Vec::from_iter((!path.is_empty()).then(|| (LineKind::Path, path.clone())));
    let mut before_text = to_lines(before);
    let mut after_text = to_lines(after);
    // Different values look the same if both are masked, or differ only in type or a final newline.
    if before_text == after_text {
        before_text = format!("{before}\n");
        after_text = format!("{after} (changed)\n");
    }
    let lines =
        TextDiff::configure().timeout(LINE_DIFF_TIMEOUT).diff_lines(&before_text, &after_text);
    for (index, group) in lines.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if index > 0 {
            shown.push((LineKind::Gap, "…".into()));
        }
        for line in group.iter().flat_map(|op| lines.iter_changes(op)) {
            let kind = match line.tag() {
                ChangeTag::Delete => LineKind::Removed,
                ChangeTag::Insert => LineKind::Added,
                ChangeTag::Equal => LineKind::Context,
            };
            shown.push((kind, line.value().trim_end_matches('\n').replace('\t', "    ")));
        }
    }
    shown
}

fn to_lines(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains('\n') => {
            format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
        }
        other => freshet_manifest::to_yaml(other),
    }
}
