//! Standard output: text for people, or JSON or YAML.
//!
//! Text is collected in a [`Page`], which adds colour and escapes control characters.

use std::io::{ErrorKind, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
pub use freshet_ops::{age, shorten};
use freshet_ops::{escape_unsafe, is_unsafe};
use jiff::Timestamp;
use serde_json::{Value, json};

/// Ordinary text.
pub const PLAIN: Style = Style::new();
/// Headings and labels.
pub const BOLD: Style = Style::new().bold();
/// Hints and context.
pub const FAINT: Style = Style::new().dimmed();
/// Something healthy, or added.
pub const GOOD: Style = AnsiColor::Green.on_default();
/// Something that waits, or is changed.
pub const WARNING: Style = AnsiColor::Yellow.on_default();
/// Something that has failed, or is removed.
pub const BAD: Style = AnsiColor::Red.on_default();

/// Writes to standard output. It is no error if the reader closes the pipe early, as `head` does.
pub fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A format for programs. The variants have no doc comments, because clap would show them in help.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    /// Prints `value` in this format.
    pub fn print(self, value: &Value) -> Result<()> {
        print(&match self {
            Self::Json => escape_in_json(&format!("{value:#}\n")),
            Self::Yaml => freshet_manifest::to_yaml(value),
        })
    }
}

/// A Kubernetes `List` of `items`.
pub fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// The flags that choose the format and the colours.
#[derive(clap::Args)]
#[group(id = "output")]
pub struct Args {
    /// Print YAML or JSON instead of text
    #[arg(short = 'o', long = "output", value_enum, value_name = "FORMAT")]
    pub format: Option<Format>,

    #[command(flatten)]
    color: ColorArgs,
}

/// The flag that chooses the colours.
#[derive(clap::Args)]
pub struct ColorArgs {
    /// When to use color. With auto, color is used on a terminal unless NO_COLOR is set
    #[arg(long, value_enum, default_value = "auto", value_name = "WHEN")]
    color: clap::ColorChoice,
}

/// Whether standard output is a terminal that understands escape sequences.
pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

impl ColorArgs {
    /// An empty page, which has colours if the flags and the terminal allow them.
    pub fn page(&self) -> Page {
        let is_coloured = match self.color {
            clap::ColorChoice::Auto => {
                is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
            }
            choice => choice == clap::ColorChoice::Always,
        };
        Page { text: String::new(), is_coloured }
    }
}

impl Args {
    /// See [`ColorArgs::page`].
    pub fn page(&self) -> Page {
        self.color.page()
    }

    /// Prints `value` if a format was chosen. Otherwise prints the text that `write_text` makes.
    pub fn show(&self, value: &Value, write_text: impl FnOnce(&mut Page)) -> Result<()> {
        if let Some(format) = self.format {
            return format.print(value);
        }
        let mut page = self.page();
        write_text(&mut page);
        print(&page.text)
    }
}

/// Text for people, collected before it is printed.
pub struct Page {
    /// The text so far.
    pub text: String,
    is_coloured: bool,
}

/// One cell of a table.
pub type Cell = (Style, String);

impl Page {
    /// Appends `text`. Control characters are escaped, because the text may come from a hostile source.
    pub fn push(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let style = if self.is_coloured { style } else { PLAIN };
        self.text.extend([
            style.render().to_string(),
            escape_controls(text.as_ref()),
            style.render_reset().to_string(),
        ]);
        self
    }

    /// Appends `text` and a line break.
    pub fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.push(style, text).text.push('\n');
    }

    /// Appends a table with aligned columns. `headings` are separated by spaces.
    pub fn table(&mut self, headings: &str, rows: impl IntoIterator<Item = Vec<Cell>>) {
        let headings = headings.split(' ').map(|heading| (BOLD, heading.to_owned())).collect();
        self.columns([headings].into_iter().chain(rows));
    }

    /// Appends rows of the same length, with aligned columns.
    pub fn columns(&mut self, rows: impl IntoIterator<Item = Vec<Cell>>) {
        let mut rows: Vec<Vec<Cell>> = rows.into_iter().collect();
        let padded = rows.first().map_or(0, |row| row.len().saturating_sub(1));
        // Before the columns are measured, because an escape is longer than its character.
        rows.iter_mut().flatten().for_each(|(_, text)| *text = escape_controls(text));
        let width =
            |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..padded).map(|column| width(column) + 3).chain([0]).collect();
        for row in &rows {
            for ((style, text), width) in row.iter().zip(&widths) {
                self.push(*style, format!("{text:width$}"));
            }
            self.text.push('\n');
        }
    }
}

/// Escapes control characters, and the Unicode marks that reorder text and so could disguise a change.
pub fn escape_controls(text: &str) -> String {
    escape_unsafe(text, &[])
}

/// JSON escapes only the control characters below a space. The others occur only in its strings.
fn escape_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c > ' ' && is_unsafe(c) {
            escaped.extend([format!("\\u{:04x}", u32::from(c))]);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `time`, and how far it is from now: `2026-01-05T08:00:00Z, in 3h`.
pub fn moment(time: Timestamp) -> String {
    let (before, after) = if time > Timestamp::now() { ("in ", "") } else { ("", " ago") };
    format!("{time:.0}, {before}{}{after}", age(time))
}
