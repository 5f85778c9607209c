//! A comparison as text: a line for each object, and under it a line diff of each changed field.

use std::time::Duration;

use freshet_apply::ChangeKind;
use freshet_ops::diff::{Change, ChangeNote, Comparison, FieldChange};
use freshet_ops::short_digest;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::output::{BAD, FAINT, GOOD, PLAIN, Page, WARNING};

/// How many unchanged lines are shown before and after a change.
const CONTEXT_LINES: usize = 2;
/// A line diff that takes longer is still correct, but may not be the shortest.
const LINE_DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// Names the Component and the two sides.
pub fn title(Comparison { component, from, to, .. }: &Comparison) -> String {
    format!("{component}, from {from} to {to}")
}

/// Writes the title, the changes, and the command that approves them.
pub fn write_comparison(page: &mut Page, comparison: &Comparison) {
    page.line(FAINT, format!("# {}", title(comparison)));
    for change in &comparison.changes {
        write_change(page, change);
    }
    if let Some(digest) = &comparison.approvable {
        let arguments = comparison.component.arguments();
        let digest = short_digest(digest);
        page.line(FAINT, format!("# To apply it: freshet approve {arguments} {digest}"));
    }
}

fn write_change(page: &mut Page, Change { object, verb, fields, note, .. }: &Change) {
    let style = match verb {
        ChangeKind::Create => GOOD,
        ChangeKind::Configure => WARNING,
        ChangeKind::Delete => BAD,
    };
    let note = note.map(|note| format!("  ({})", explain(note))).unwrap_or_default();
    page.push(style.bold(), format!("{} {object}", verb.sign())).line(FAINT, note);
    for field in fields {
        write_field(page, field);
    }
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

fn write_field(page: &mut Page, FieldChange { path, before, after, .. }: &FieldChange) {
    if !path.is_empty() {
        page.line(PLAIN, format!("    {path}"));
    }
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
            page.line(FAINT, "      …");
        }
        for line in group.iter().flat_map(|op| lines.iter_changes(op)) {
            let (style, sign) = match line.tag() {
                ChangeTag::Delete => (BAD, '-'),
                ChangeTag::Insert => (GOOD, '+'),
                ChangeTag::Equal => (FAINT, ' '),
            };
            page.line(
                style,
                format!("    {sign} {}", line.value().trim_end_matches('\n').replace('\t', "    ")),
            );
        }
    }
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
