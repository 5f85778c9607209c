//! Makes text from a source safe to show.

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// At most `limit` characters of `text`, without control characters other than line breaks, and without
/// the characters that change the direction of writing.
pub fn clean(text: &str, limit: usize) -> String {
    let is_directional = |c: &char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let printable = |c: char| if c.is_control() && c != '\n' { ' ' } else { c };
    let mut chars = text.chars().filter(|c| !is_directional(c)).map(printable);
    let mut kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        kept.pop();
        kept.push('…');
    }
    kept
}

/// As [`clean`], on one line.
pub fn line(text: &str, limit: usize) -> String {
    clean(&text.split_whitespace().collect::<Vec<_>>().join(" "), limit)
}

/// Splits each sequence that begins a mention, a tag, a link or a function of Adaptive Cards.
///
/// The formats use only fields for plain text. This covers what relays a message into other fields, such as
/// a Teams workflow or a chat server that imitates Slack.
pub fn inert(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    let (mut before, mut last) = (' ', ' ');
    for next in text.chars() {
        let begins_markup = match last {
            '@' => !before.is_alphanumeric() && next.is_alphanumeric(),
            '<' => !next.is_whitespace(),
            ']' => next == '(',
            '{' => next == '{',
            _ => false,
        };
        result.extend(begins_markup.then_some(ZERO_WIDTH_SPACE));
        result.push(next);
        (before, last) = (last, next);
    }
    result
}
