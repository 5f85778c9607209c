//! Standard output: for people, in colour where that is wanted, or as JSON or YAML.

use std::io::{ErrorKind, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

impl Format {
    pub fn print(self, value: &Value) -> Result<()> {
        print(&match self {
            Self::Json => format!("{value:#}\n"),
            Self::Yaml => freshet_manifest::to_yaml(value),
        })
    }
}

pub fn list(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

#[derive(clap::Args)]
#[group(id = "output")]
pub struct Args {
    /// Print this in place of text for people
    #[arg(short = 'o', long = "output", value_enum, value_name = "FORMAT")]
    pub format: Option<Format>,

    /// auto is on a terminal, unless NO_COLOR is set
    #[arg(long, value_enum, default_value = "auto", value_name = "WHEN")]
    color: clap::ColorChoice,
}

pub fn is_terminal() -> bool {
    std::io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

impl Args {
    pub fn page(&self) -> Page {
        let is_coloured = match self.color {
            clap::ColorChoice::Auto => {
                is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
            }
            choice => choice == clap::ColorChoice::Always,
        };
        Page { text: String::new(), is_coloured }
    }

    /// `value` if a format was asked for, and else what `draw` makes.
    pub fn show(&self, value: &Value, draw: impl FnOnce(&mut Page)) -> Result<()> {
        if let Some(format) = self.format {
            return format.print(value);
        }
        let mut page = self.page();
        draw(&mut page);
        print(&page.text)
    }
}

pub struct Page {
    pub text: String,
    is_coloured: bool,
}

pub type Cell = (Style, String);

impl Page {
    /// A source may be hostile, so none of its control characters reaches the terminal.
    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> &mut Self {
        let style = if self.is_coloured { style } else { PLAIN };
        self.text.extend([
            style.render().to_string(),
            printable(text.as_ref()),
            style.render_reset().to_string(),
        ]);
        self
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.put(style, text).text.push('\n');
    }

    /// `heads` are split at spaces.
    pub fn table(&mut self, heads: &str, rows: impl IntoIterator<Item = Vec<Cell>>) {
        let heads = heads.split(' ').map(|head| (BOLD, head.to_owned())).collect();
        let rows: Vec<Vec<Cell>> = [heads].into_iter().chain(rows).collect();
        let width =
            |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
        let widths: Vec<_> =
            (0..rows[0].len() - 1).map(|column| width(column) + 3).chain([0]).collect();
        for row in &rows {
            for ((style, text), width) in row.iter().zip(&widths) {
                self.put(*style, format!("{text:width$}"));
            }
            self.text.push('\n');
        }
    }
}

/// Also the marks that reorder text, by which a change could look like another.
pub fn printable(text: &str) -> String {
    let is_unsafe =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

/// Enough of a digest to tell revisions apart.
pub fn short(digest: &str) -> &str {
    digest.get(..19).unwrap_or(digest)
}

/// The time between then and now, in its largest unit that gives at least two.
pub fn age(time: Timestamp) -> String {
    let seconds = Timestamp::now().duration_since(time).as_secs().abs();
    let unit =
        [(86_400, 'd'), (3600, 'h'), (60, 'm')].into_iter().find(|(size, _)| seconds >= 2 * size);
    let (size, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / size)
}

/// With a comma between thousands.
pub fn number(count: &impl ToString) -> String {
    let digits: Vec<_> = count.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}
