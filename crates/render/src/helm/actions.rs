//! Finds the function calls in a Go template. No I/O.
//!
//! This is a lexer that knows actions, comments, strings, parentheses and pipes. It refuses nothing:
//! Helm reports the errors of a template.

use std::ops::Range;

/// The words after which a pipeline begins.
const KEYWORDS: [&str; 4] = ["if", "else", "with", "range"];

/// One use of a function.
#[derive(Debug, PartialEq)]
pub struct Call {
    /// Where the function's name is.
    pub name: Range<usize>,
    /// Where its last argument ends. `None` if the function is itself an argument, as `now` is in
    /// `date "2006" now`.
    pub end: Option<usize>,
}

/// The calls in `text`, in the order of their names.
pub fn calls(text: &str) -> Vec<Call> {
    let mut calls = Vec::new();
    let mut at = 0;
    while let Some(open) = text[at..].find("{{") {
        at += open + 2;
        let inside = text[at..].trim_start_matches('-').trim_start();
        at = match inside.strip_prefix("/*") {
            Some(comment) => text.len() - comment.split_once("*/").map_or(0, |it| it.1.len()),
            None => read_action(text, text.len() - inside.len(), &mut calls),
        };
    }
    calls
}

/// Adds the calls of the action whose first token is at `at`. Returns where the action ends.
fn read_action(text: &str, mut at: usize, calls: &mut Vec<Call>) -> usize {
    // The call whose arguments are being read, and those that wait outside a parenthesis.
    let mut open: Option<usize> = None;
    let mut outer = Vec::new();
    let mut is_command_start = true;
    let mut last_end = at;
    let mut last_token = "";
    loop {
        let rest = text[at..].trim_start();
        at = text.len() - rest.len();
        let token = first_token(rest);
        if let ("" | "}}" | "-}}" | "|" | ")", Some(index)) = (token, open) {
            calls[index].end = Some(last_end);
            open = None;
        }
        let is_keyword = KEYWORDS.contains(&token);
        match token {
            "" | "}}" | "-}}" => return at + token.len(),
            "(" => outer.push(open.take()),
            ")" => open = outer.pop().flatten(),
            _ if !is_keyword && token.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                if is_command_start {
                    open = Some(calls.len());
                }
                calls.push(Call { name: at..at + token.len(), end: None });
            }
            _ => {}
        }
        is_command_start = is_keyword
            || matches!(token, "(" | "|" | "=")
            || matches!(last_token, "template" | "block");
        last_token = token;
        at += token.len();
        last_end = at;
    }
}

fn first_token(text: &str) -> &str {
    if let Some(close) = ["}}", "-}}"].into_iter().find(|close| text.starts_with(close)) {
        return close;
    }
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '$');
    let length = match text.chars().next() {
        None => 0,
        Some('`') => text[1..].find('`').map_or(text.len(), |end| end + 2),
        Some(quote @ ('"' | '\'')) => quoted_length(text, quote),
        // A template inside a quoted YAML string has its own quotes escaped.
        Some('\\') if text.starts_with("\\\"") => 2,
        Some(first) if is_word(first) => text.find(|c| !is_word(c)).unwrap_or(text.len()),
        Some(other) => other.len_utf8(),
    };
    &text[..length]
}

/// The length of the string at the start of `text`. A string does not go on in the next line.
fn quoted_length(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote || c == '\n' {
            return at + 1;
        } else if c == '\\' {
            chars.next();
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(text: &str) -> Vec<&str> {
        let command = |call: Call| &text[call.name.start..call.end.unwrap_or(call.name.end)];
        calls(text).into_iter().map(command).collect()
    }

    #[test]
    fn a_command_ends_at_a_pipe_a_parenthesis_or_the_end_of_its_action() {
        for (text, expected) in [
            ("keys {{ keys .a | join \",\" }} keys", &["keys .a", "join \",\""][..]),
            ("{{- range $k, $v:=keys (pick .a `}}`) -}}", &["keys (pick .a `}}`)", "pick .a `}}`"]),
            ("{{ else if (genCA \"é|)\\\"\" -1).Cert}}", &["genCA \"é|)\\\"\" -1"]),
            ("{{ date \"06\" now }}", &["date \"06\" now", "now"]),
            ("{{- /* {{ keys . }} */ -}}{{ .Values.keys }}{{ $keys }}{{ \"{{ keys }}\" }}", &[]),
            ("{{ template \"a\" keys .b }}", &["template", "keys .b"]),
            ("{{ upper \"never closed", &["upper \"never closed"]),
        ] {
            assert_eq!(commands(text), expected, "{text}");
        }
    }
}
