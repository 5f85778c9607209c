use std::time::Duration;

use freshet_apply::Verb;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::fields::{Change, Field};
use crate::output::{BAD, FAINT, GOOD, PLAIN, Page, WARY};

/// Lines on each side of a change in a long text.
const CONTEXT: usize = 2;
/// After it the result is still right, but longer than it need be.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn changes(page: &mut Page, changes: &[Change]) {
    for Change { object, verb, fields, note } in changes {
        let style = match verb {
            Verb::Create => GOOD,
            Verb::Configure => WARY,
            Verb::Delete => BAD,
        };
        let note = note.map(|note| format!("  ({note})")).unwrap_or_default();
        page.put(style.bold(), format!("{} {object}", verb.sign())).line(FAINT, note);
        for one in fields {
            field(page, one);
        }
    }
}

fn field(page: &mut Page, Field { path, before, after }: &Field) {
    if !path.is_empty() {
        page.line(PLAIN, format!("    {path}"));
    }
    let (mut before_text, mut after_text) = (text(before), text(after));
    // Both are masked, or they differ only in type or in a last line break.
    if before_text == after_text {
        (before_text, after_text) = (format!("{before}\n"), format!("{after} (changed)\n"));
    }
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&before_text, &after_text);
    for (index, group) in lines.grouped_ops(CONTEXT).iter().enumerate() {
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

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.contains('\n') => {
            format!("{}\n", text.strip_suffix('\n').unwrap_or(text))
        }
        other => freshet_manifest::to_yaml(other),
    }
}
