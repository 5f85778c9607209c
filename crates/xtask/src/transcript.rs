//! The commands that a page of the manual shows, each with the output that the page says it prints.
//!
//! A `sh` block is a step. A `text` block after it, under the same heading, is its output. An HTML
//! comment before a `sh` block can say more: see [`NOT_RUN`] and [`REPEATED`].

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeWithOffset};

use crate::{one_line, root};

/// Leaves the block out. The reason follows.
const NOT_RUN: &str = "<!-- not run:";
/// For commands that only read, and whose output settles sooner than a person can type them.
const REPEATED: &str = "<!-- repeated until the output matches -->";
/// In an output, stands for any number of lines.
const GAP: &str = "...";

/// One block of commands.
#[derive(Debug, PartialEq, Eq)]
pub struct Step {
    /// Where the block starts in its page.
    pub line: usize,
    pub commands: String,
    /// Empty if the page shows no output.
    pub output: String,
    /// Whether to run the commands again while their output differs.
    pub is_repeated: bool,
}

/// The steps of a page. `path` starts at the top of the checkout.
pub fn read(path: &str) -> Result<Vec<Step>> {
    let page =
        fs::read_to_string(root().join(path)).with_context(|| format!("cannot read {path}"))?;
    steps(&page).with_context(|| format!("in {path}"))
}

fn steps(page: &str) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    let (mut comment, mut awaits_output) = (String::new(), false);
    let mut events = TextMergeWithOffset::new(Parser::new(page).into_offset_iter());
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(Tag::HtmlBlock | Tag::Paragraph) => comment.clear(),
            Event::Html(line) => comment += &line,
            Event::Start(Tag::Heading { .. }) => awaits_output = false,
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let Some((Event::Text(text), _)) = events.next() else { continue };
                let comment = std::mem::take(&mut comment);
                let line = page[..range.start].lines().count() + 1;
                if matches!(&*language, "bash" | "shell" | "console") {
                    bail!("line {line}: only a sh block is run, and this is a {language} block");
                }
                let is_step = &*language == "sh" && !comment.starts_with(NOT_RUN);
                if is_step {
                    steps.push(Step {
                        line,
                        commands: text.into_string(),
                        output: String::new(),
                        is_repeated: comment.starts_with(REPEATED),
                    });
                } else if let ("text", true, Some(step)) =
                    (&*language, awaits_output, steps.last_mut())
                {
                    ensure!(text.trim() != GAP, "line {line}: the output shows nothing");
                    step.output = text.into_string();
                }
                awaits_output = is_step;
            }
            _ => {}
        }
    }
    Ok(steps)
}

impl Step {
    /// Checks that `printed` is the output that the page shows, if it shows one.
    ///
    /// The page may leave lines out, and says so with `...`. Ages, trace ids, empty lines and the
    /// width of columns may differ.
    pub fn check(&self, printed: &str) -> Result<()> {
        let lines = |text: &str| -> Vec<String> {
            text.lines().map(comparable).filter(|line| !line.is_empty()).collect()
        };
        ensure!(
            self.output.is_empty() || agree(&lines(&self.output), &lines(printed)),
            "the page shows:\n{}\nbut the commands printed:\n{printed}",
            self.output
        );
        Ok(())
    }
}

fn agree(shown: &[String], printed: &[String]) -> bool {
    match shown {
        [] => printed.is_empty(),
        [gap, rest @ ..] if gap == GAP => {
            (0..=printed.len()).any(|skipped| agree(rest, &printed[skipped..]))
        }
        [line, rest @ ..] => printed.first() == Some(line) && agree(rest, &printed[1..]),
    }
}

/// The line without what differs from one run to the next.
fn comparable(line: &str) -> String {
    let line = one_line(line);
    let names_a_source = line.contains("sourceId");
    let parts = line.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(|part| {
        let word = part.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_age = word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm'])
            && word.chars().all(|c| c.is_ascii_digit() || "ms".contains(c));
        let is_trace_id =
            !names_a_source && word.len() == 32 && word.chars().all(|c| c.is_ascii_hexdigit());
        if is_age || is_trace_id { part.replace(word, "*") } else { part.into() }
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(line: usize, commands: &str, output: &str) -> Step {
        Step { line, commands: commands.into(), output: output.into(), is_repeated: false }
    }

    #[test]
    fn an_output_belongs_to_the_commands_before_it() {
        let page = "```sh\na\n```\n\nIt prints:\n\n```text\nA\n```\n\n```sh\nb\n```\n\n\
                    # Next\n\n```text\nnot of b\n```\n";
        assert_eq!(steps(page).unwrap(), [step(1, "a\n", "A\n"), step(11, "b\n", "")]);
    }

    #[test]
    fn a_comment_leaves_out_one_block_and_its_output() {
        let page = "```sh\na\n```\n\n<!-- not run: it needs\na network -->\n\n```sh\nb\n```\n\n\
                    ```text\nB\n```\n\n```sh\nc\n```\n";
        assert_eq!(steps(page).unwrap(), [step(1, "a\n", ""), step(16, "c\n", "")]);
    }

    #[test]
    fn a_comment_has_one_block_repeated() {
        let page = format!("{REPEATED}\n\n```sh\na\n```\n\n```sh\nb\n```\n");
        assert_eq!(
            steps(&page).unwrap().iter().map(|it| it.is_repeated).collect::<Vec<_>>(),
            [true, false]
        );
    }

    #[test]
    fn a_comment_does_not_reach_past_a_paragraph() {
        let page = "<!-- not run: no -->\n\nWords.\n\n```sh\na\n```\n";
        assert_eq!(steps(page).unwrap(), [step(5, "a\n", "")]);
    }

    #[test]
    fn a_block_that_would_check_nothing_is_an_error() {
        assert!(steps("```bash\na\n```\n").is_err());
        assert!(steps("```sh\na\n```\n\n```text\n...\n```\n").is_err());
    }

    #[test]
    fn ages_trace_ids_and_column_widths_may_differ() {
        let shown = step(1, "", &format!("app  True  5s\n...\n/trace/{}\n", "a".repeat(32)));
        shown.check(&format!("app True 1m2s\nmore\n/trace/{}\n", "0".repeat(32))).unwrap();
    }

    #[test]
    fn another_word_count_digest_order_or_line_is_a_difference() {
        let shown = step(1, "", "1 object of sha256:05c6d877c708\nReady\n");
        for printed in [
            "1 object of sha256:05c6d877c708\nNot ready\n",
            "2 object of sha256:05c6d877c708\nReady\n",
            "1 object of sha256:15c6d877c708\nReady\n",
            "Ready\n1 object of sha256:05c6d877c708\n",
            "1 object of sha256:05c6d877c708\nWarning\nReady\n",
            "1 object of sha256:05c6d877c708\nReady\nWarning\n",
        ] {
            assert!(shown.check(printed).is_err(), "{printed}");
        }
    }
}
