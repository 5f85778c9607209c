//! Reads the `--help` text that clap prints, in its short or its long layout.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::one_line;

/// The help of one command.
#[derive(Debug, Default)]
pub struct Help {
    /// The paragraphs before the usage.
    pub about: Vec<String>,
    pub usage: String,
    pub subcommands: Vec<String>,
    /// The flags and the positional arguments, without `--help`.
    pub flags: Vec<Flag>,
    /// What follows the flags.
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Flag {
    /// The heading that the flag is under, such as `Options`.
    pub heading: String,
    /// Such as `-n, --namespace <NAMESPACE>`.
    pub syntax: String,
    pub description: String,
    pub variable: Option<String>,
    pub default: Option<String>,
    pub choices: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Note {
    Paragraph(String),
    /// A heading, and the indented lines under it.
    Listing(String, Vec<String>),
}

impl Help {
    /// Runs `program` with no terminal and no environment, so that the text is always the same.
    pub fn of(program: &Path, subcommand: Option<&str>) -> Result<Self> {
        let output = Command::new(program).args(subcommand).arg("--help").env_clear().output()?;
        let name = subcommand.unwrap_or_default();
        ensure!(output.status.success(), "freshet {name} --help failed");
        Self::parse(str::from_utf8(&output.stdout)?).with_context(|| format!("freshet {name}"))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let (about, rest) = text.split_once("Usage: ").context("the help has no usage")?;
        let (usage, rest) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let mut help = Self {
            about: about.split("\n\n").map(one_line).filter(|text| !text.is_empty()).collect(),
            usage: usage.lines().map(str::trim).collect::<Vec<_>>().join("\n"),
            ..Self::default()
        };
        // Only the blank lines before a line with no indent end a section.
        let paragraphs: Vec<_> = rest.split("\n\n").collect();
        for section in paragraphs.chunk_by(|_, next| next.starts_with(' ')) {
            help.add(&section.join("\n"));
        }
        Ok(help)
    }

    fn add(&mut self, section: &str) {
        let Some((heading, body)) = section
            .split_once(":\n")
            .filter(|(heading, body)| !heading.contains('\n') && body.starts_with(' '))
        else {
            return self.notes.push(Note::Paragraph(one_line(section)));
        };
        if heading == "Commands" {
            let names = entries(body).into_iter().map(|(name, _)| name);
            self.subcommands.extend(names.filter(|name| name != "help"));
        } else if body.trim_start().starts_with(['-', '<', '[']) {
            let entries = entries(body).into_iter().filter(|(name, _)| !name.ends_with("--help"));
            self.flags.extend(entries.map(|(syntax, text)| Flag::new(heading, syntax, text)));
        } else {
            let lines = body.lines().map(|line| line.strip_prefix("  ").unwrap_or(line).into());
            self.notes.push(Note::Listing(heading.into(), lines.collect()));
        }
    }
}

impl Flag {
    fn new(heading: &str, syntax: String, mut text: String) -> Self {
        let variable = take_tag(&mut text, "env").map(|name| name.trim_end_matches('=').into());
        let default = take_tag(&mut text, "default");
        let choices = take_tag(&mut text, "possible values");
        let description = one_line(&text);
        Self { heading: heading.into(), syntax, description, variable, default, choices }
    }
}

/// The name and the text of each entry of a section.
fn entries(body: &str) -> Vec<(String, String)> {
    let begins_entry = |line: &str| {
        let indent = line.len() - line.trim_start().len();
        indent == 2 || line.starts_with("      --")
    };
    let lines: Vec<_> = body.lines().filter(|line| !line.trim().is_empty()).collect();
    let entry = |lines: &[&str]| {
        let first = lines[0].trim();
        let (name, text) = first.split_once("  ").unwrap_or((first, ""));
        (name.into(), one_line(&format!("{text} {}", lines[1..].join(" "))))
    };
    lines.chunk_by(|_, next| !begins_entry(next)).map(entry).collect()
}

/// Removes `[name: value]` from `text`, and returns the value. The value may have brackets too.
fn take_tag(text: &mut String, name: &str) -> Option<String> {
    let opening = format!("[{name}: ");
    let start = text.find(&opening)?;
    let mut depth = 0;
    let length = text[start..].find(|character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        depth == 0
    })?;
    let value = text[start + opening.len()..start + length].to_owned();
    let before = text[..start].trim_end().len();
    text.replace_range(before..=start + length, "");
    Some(value)
}

#[cfg(test)]
mod tests {
    use clap::{Arg, Command};

    use super::*;

    #[test]
    fn every_layout_and_width_gives_the_same_flags() {
        let listen = Arg::new("listen").long("listen").value_name("ADDR").help_heading("Server");
        let description = "Where to listen, which is used unless --socket or --other is given";
        let command = Command::new("tool")
            .about("Does a thing that takes many words to describe in full, so it wraps")
            .arg(Arg::new("NAME").help("The name [default: the folder's]. It is short"))
            .arg(Arg::new("output").short('o').long("output").value_parser(["yaml", "json"]))
            .arg(listen.help(description).env("TOOL_UNSET_LISTEN").default_value("[::]:1"))
            .after_help("Examples:\n  tool a\n  tool b\n\nIt exits with 0 on success, and with 1 on any failure.");
        for width in [40, 60, 100] {
            let mut command = command.clone().term_width(width);
            for text in [command.render_help(), command.render_long_help()] {
                let help = Help::parse(&text.to_string()).unwrap();
                let [name, output, listen] = &help.flags[..] else { panic!("{text}") };
                assert_eq!((help.about.len(), &*help.usage), (1, "tool [OPTIONS] [NAME]"));
                assert_eq!(name.description, "The name. It is short");
                assert_eq!(name.default.as_deref(), Some("the folder's"));
                assert_eq!(output.syntax, "-o, --output <output>");
                assert_eq!(output.choices.as_deref(), Some("yaml, json"));
                let expected = Flag {
                    heading: "Server".into(),
                    syntax: "--listen <ADDR>".into(),
                    description: description.into(),
                    variable: Some("TOOL_UNSET_LISTEN".into()),
                    default: Some("[::]:1".into()),
                    choices: None,
                };
                assert_eq!(*listen, expected);
                let notes = [
                    Note::Listing("Examples".into(), vec!["tool a".into(), "tool b".into()]),
                    Note::Paragraph(
                        "It exits with 0 on success, and with 1 on any failure.".into(),
                    ),
                ];
                assert_eq!(help.notes, notes);
            }
        }
    }

    #[test]
    fn subcommands_are_listed_without_help() {
        let about = "Shows a great many things, in so many words that the line is wrapped";
        let mut command = Command::new("tool")
            .term_width(50)
            .subcommands([Command::new("status").about(about), Command::new("run")]);
        let help = Help::parse(&command.render_help().to_string()).unwrap();
        assert_eq!(help.subcommands, ["status", "run"]);
    }
}
