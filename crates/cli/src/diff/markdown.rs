//! A diff as Markdown that fits one comment on a pull request.
//!
//! Whoever opens the pull request writes the names, the values and so the errors. All of those are
//! inside code spans or fences, where HTML, links and mentions stay text.

use freshet_apply::ChangeKind;
use freshet_ops::diff::lines::{LineKind, lines_of};

use super::report::Section;
use super::text;
use crate::output::{escape_controls, shorten};

/// GitHub takes 65,536 characters in a comment. The rest is left for the user's own words.
const MAX_BYTES: usize = 60_000;
/// What the summary and each section leave free for saying that something is left out.
const RESERVE: usize = 150;
const MAX_ROWS: usize = 100;
const MAX_TITLE_CHARS: usize = 120;
const MAX_LINE_CHARS: usize = 500;
/// A section with less room would show nothing of use.
const MIN_SECTION_BYTES: usize = 1200;

/// A summary, a table of the Components that differ, and a section for each. Failures come first.
pub fn of(sections: &[Section]) -> String {
    let mut shown: Vec<_> = sections.iter().filter(|section| !section.is_empty()).collect();
    shown.sort_by_key(|section| (section.errors.is_empty(), section.changes.is_empty()));
    let mut markdown = summary(sections) + &table(&shown);

    let room = MAX_BYTES.saturating_sub(markdown.len() + RESERVE);
    let mut bodies: Vec<_> = shown.iter().map(|section| Body::of(section)).collect();
    let mut least = 0;
    bodies.retain(|body| {
        least += body.size().min(MIN_SECTION_BYTES.max(body.frame_size()));
        least <= room
    });
    let limit = fair_limit(bodies.iter().map(Body::size).collect(), room);
    markdown.extend(bodies.iter().map(|body| body.within(limit)));
    if bodies.len() < shown.len() {
        let left_out = shown.len() - bodies.len();
        markdown.extend([format!("\nThe details of {left_out} more are left out. {SEE_ALL}\n")]);
    }
    markdown
}

const SEE_ALL: &str = "To see everything, run the command without `-o markdown`.";

fn summary(sections: &[Section]) -> String {
    let changed = sections.iter().filter(|section| !section.changes.is_empty()).count();
    let failed = sections.iter().filter(|section| !section.errors.is_empty()).count();
    let total = sections.len();
    let components = if total == 1 { "Component" } else { "Components" };
    let failures = (failed > 0).then(|| format!(", and {failed} could not be compared"));
    format!(
        "### Freshet: {changed} of {total} {components} would change{}\n",
        failures.unwrap_or_default()
    )
}

fn table(shown: &[&Section]) -> String {
    if shown.is_empty() {
        return String::new();
    }
    let mut table = "\n| Component | Created | Changed | Removed |\n|---|---|---|---|\n".to_owned();
    let mut rows = 0;
    for section in shown.iter().take(MAX_ROWS) {
        if table.len() > MAX_BYTES / 4 {
            break;
        }
        let count = |verb| section.changes.iter().filter(|change| change.verb == verb).count();
        let counts = [ChangeKind::Create, ChangeKind::Configure, ChangeKind::Delete].map(count);
        let cells = if section.errors.is_empty() {
            counts.map(|count| count.to_string()).join(" | ")
        } else {
            "**error** | |".into()
        };
        // A pipe ends a cell even inside a code span. After a backslash, it could not be escaped.
        let title = code(&section.title.replace('\\', "/")).replace('|', "\\|");
        table.extend([format!("| {title} | {cells} |\n")]);
        rows += 1;
    }
    if rows < shown.len() {
        table.extend([format!("| and {} more | | | |\n", shown.len() - rows)]);
    }
    table
}

/// The details of one Component.
struct Body {
    heading: String,
    fence: String,
    /// Each line with its line break, and whether it belongs to a field.
    lines: Vec<(String, bool)>,
}

impl Body {
    fn of(section: &Section) -> Self {
        let line = |text: &str| shorten(&escape_controls(text), MAX_LINE_CHARS) + "\n";
        let errors =
            section.errors.iter().flat_map(|error| error.lines()).map(|it| format!("! {it}"));
        let notes = section.notes.iter().map(|note| format!("# {note}"));
        let approval = section.approval.iter().map(|command| format!("# To apply it: {command}"));
        let mut lines: Vec<_> =
            errors.chain(notes).chain(approval).map(|it| (line(&it), false)).collect();
        for change in &section.changes {
            lines.push((line(&(text::heading_of(change) + &text::note_of(change))), false));
            for (kind, text) in change.fields.iter().flat_map(lines_of) {
                // The sign is in the first column, where the highlighting looks for it.
                let indent = if kind == LineKind::Path { "" } else { "  " };
                lines.push((line(&format!("{}   {indent}{text}", kind.sign())), true));
            }
        }
        let longest = lines.iter().map(|(line, _)| longest_backticks(line)).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        Self { heading: format!("\n#### {}\n\n", code(&section.title)), fence, lines }
    }

    fn frame_size(&self) -> usize {
        self.heading.len() + 2 * self.fence.len() + RESERVE
    }

    fn size(&self) -> usize {
        self.frame_size() + self.lines.iter().map(|(line, _)| line.len()).sum::<usize>()
    }

    /// Fields are left out before objects are, so that a large new object hides no deletion.
    fn within(&self, limit: usize) -> String {
        let Self { heading, fence, lines } = self;
        let mut room = limit.saturating_sub(self.frame_size());
        let mut is_kept = vec![false; lines.len()];
        for wants_fields in [false, true] {
            let group = lines.iter().zip(&mut is_kept).filter(|(line, _)| line.1 == wants_fields);
            for ((line, _), is_kept) in group {
                *is_kept = line.len() <= room;
                room = room.saturating_sub(line.len());
            }
        }
        let kept = lines.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept);
        let text: String = kept.map(|((line, _), _)| &**line).collect();
        let left_out = is_kept.iter().filter(|is_kept| !**is_kept).count();
        let rest = (left_out > 0).then(|| format!("\n{left_out} lines are left out. {SEE_ALL}\n"));
        format!("{heading}{fence}diff\n{text}{fence}\n{}", rest.unwrap_or_default())
    }
}

/// The size to which the largest parts must be cut, so that all parts together fit `room`.
fn fair_limit(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// A code span of one line.
fn code(text: &str) -> String {
    let text = shorten(&escape_controls(text), MAX_TITLE_CHARS);
    let ticks = "`".repeat(longest_backticks(&text) + 1);
    let space = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(title: &str, notes: Vec<String>) -> Section {
        Section {
            title: title.into(),
            notes,
            changes: Vec::new(),
            errors: Vec::new(),
            approval: None,
        }
    }

    #[test]
    fn text_cannot_leave_its_span_or_its_fence() {
        let markdown = of(&[section("a|`<b>\n", vec!["````\n</details>".into()])]);
        assert!(markdown.contains("| `` a\\|`<b>\\n `` | 0 | 0 | 0 |\n"), "{markdown}");
        assert!(markdown.ends_with("`````diff\n# ````\\n</details>\n`````\n"), "{markdown}");
    }

    #[test]
    fn any_amount_fits_a_comment_and_a_large_section_hides_no_small_one() {
        let large = |n| section(&format!("large-{n}"), vec!["é".repeat(900); 300]);
        let markdown = of(&[large(0), section("small", vec!["all of it".into()])]);
        assert!(markdown.len() <= MAX_BYTES && markdown.len() > MAX_BYTES / 2);
        assert!(markdown.contains("lines are left out") && markdown.contains("# all of it"));

        let markdown = of(&(0..150).map(large).collect::<Vec<_>>());
        assert!(markdown.len() <= MAX_BYTES, "{}", markdown.len());
        assert!(markdown.contains("| and 50 more |") && markdown.contains("more are left out"));
    }
}
