//! A changed field as a line diff, for every front end. No I/O.

use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::fields::{ChangeNote, FieldChange};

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

/// A note in words for people. Its own text is also its value in JSON, where programs may match on it.
pub fn explain(note: ChangeNote) -> String {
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
