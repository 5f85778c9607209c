//! Writes Markdown that GitHub shows as intended, whatever characters the text has.

use crate::one_line;

/// A page that is being written, block by block.
pub struct Page(String);

impl Page {
    /// `intro` is Markdown. `source` says what to edit to change the page.
    pub fn new(title: &str, intro: &str, source: &str) -> Self {
        let mut page = Self(format!("# {title}\n"));
        page.block(intro);
        page.block(&format!(
            "`cargo xtask generate` writes this page. To change the page, edit\n{source}."
        ));
        page
    }

    /// Adds Markdown as it is. Empty text adds nothing.
    pub fn block(&mut self, markdown: &str) {
        if !markdown.is_empty() {
            self.0.extend(["\n", markdown.trim_end(), "\n"]);
        }
    }

    pub fn heading(&mut self, level: usize, text: &str) {
        self.block(&format!("{} {text}", "#".repeat(level)));
    }

    /// Each cell is Markdown on one line. A column whose cells are all empty is left out.
    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: &[[String; N]]) {
        let used: Vec<_> = (0..N).filter(|&i| rows.iter().any(|row| !row[i].is_empty())).collect();
        if used.is_empty() {
            return;
        }
        let line = |cells: [&str; N]| {
            let cells: Vec<_> = used.iter().map(|&i| cells[i].replace('|', "\\|")).collect();
            format!("| {} |", cells.join(" | "))
        };
        let mut lines = vec![line(header), format!("|{}", "---|".repeat(used.len()))];
        lines.extend(rows.iter().map(|row| line(row.each_ref().map(String::as_str))));
        self.block(&lines.join("\n"));
    }

    pub fn finish(self) -> String {
        self.0
    }
}

/// Turns plain text into one line of Markdown. Text between backticks stays code.
pub fn prose(text: &str) -> String {
    let text = one_line(text);
    let mut markdown = String::new();
    let mut is_code = false;
    let mut previous = ' ';
    for (offset, character) in text.char_indices() {
        let is_special = if character == '`' {
            let is_paired = is_code || text[offset + 1..].contains('`');
            is_code = is_paired && !is_code;
            !is_paired
        } else {
            // An underscore inside a word starts no emphasis.
            let is_emphasis = character == '_' && !previous.is_alphanumeric();
            !is_code && (is_emphasis || "\\*<[~$&".contains(character))
        };
        if is_special {
            markdown.push('\\');
        }
        markdown.push(character);
        previous = character;
    }
    markdown
}

pub fn code(text: &str) -> String {
    format!("`{text}`")
}

/// A link to the heading `heading` of the same page.
pub fn link(text: &str, heading: &str) -> String {
    format!("[{text}](#{})", slug(heading))
}

/// The anchor that GitHub gives the first heading with this text.
pub fn slug(heading: &str) -> String {
    let kept = |character: char| match character {
        ' ' => Some('-'),
        '-' | '_' => Some(character),
        _ => character.is_alphanumeric().then_some(character),
    };
    heading.to_lowercase().chars().filter_map(kept).collect()
}

/// A sentence that lists the values of a JSON schema's `enum`. Empty if the schema has no `enum`.
pub fn choices(schema: &serde_json::Value) -> String {
    schema["enum"].as_array().map(|it| one_of(it.iter().map(literal))).unwrap_or_default()
}

/// A sentence that lists the allowed values, each of which is Markdown.
pub fn one_of(values: impl IntoIterator<Item = String>) -> String {
    format!("One of: {}.", join(values, ", "))
}

/// A value as code, in the way that one would write the value on one line of YAML.
pub fn literal(value: &serde_json::Value) -> String {
    code(&flow_style(value))
}

fn flow_style(value: &serde_json::Value) -> String {
    use serde_json::Value;
    match value {
        Value::String(text) if text.starts_with(char::is_alphanumeric) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow_style).collect::<Vec<_>>().join(", "))
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{key}: {}", flow_style(value)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

/// Joins the parts that are not empty.
pub fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn prose_is_escaped_outside_code_only() {
        assert_eq!(prose("\">=2 <3\" or *,\n  `<a>*`"), r#"">=2 \<3" or \*, `<a>*`"#);
        assert_eq!(prose("NO_COLOR, _x_ and [$1]"), r"NO_COLOR, \_x_ and \[\$1]");
        assert_eq!(prose("`a` then ` and <b>"), r"`a` then \` and \<b>");
    }

    #[test]
    fn a_table_escapes_bars_and_drops_empty_columns() {
        let mut page = Page(String::new());
        page.table(["A", "B", "C"], &[["`a|b`".into(), String::new(), "c".into()]]);
        page.table(["Nothing"], &[]);
        assert_eq!(page.finish(), "\n| A | C |\n|---|---|\n| `a\\|b` | c |\n");
    }

    #[test]
    fn slugs_are_those_of_github() {
        assert_eq!(slug("spec.patches[].target"), "specpatchestarget");
        assert_eq!(slug("Why is `my_app` not Ready?"), "why-is-my_app-not-ready");
        assert_eq!(slug("Größe & --max-size"), "größe----max-size");
    }

    #[test]
    fn a_literal_is_yaml_on_one_line() {
        assert_eq!(literal(&json!({"a": ["10m", "", 1, {}]})), r#"`{a: [10m, "", 1, {}]}`"#);
    }
}
