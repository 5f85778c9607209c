//! The rules of a `.helmignore`, which only look like those of `.gitignore`. No I/O.
//!
//! Any rule can take a path out, and none can bring it back: `!name` takes out all that does not
//! match `name`. Braces are plain characters, and `**` is an error.

use std::ops::RangeInclusive;
use std::str::Chars;

/// The rules of one file.
pub struct Helmignore(Vec<Rule>);

struct Rule {
    /// The pattern for each name of a path.
    names: Vec<Vec<Token>>,
    /// A rule with no `/` is compared with the last name alone.
    is_for_whole_path: bool,
    is_for_folders: bool,
    is_negated: bool,
}

enum Token {
    Star,
    /// One character that is in one of the ranges, or with `is_negated` in none.
    One {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

impl Helmignore {
    /// The error is the number of a line that Helm refuses.
    pub fn parse(text: &str) -> Result<Self, usize> {
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let rules = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let rules = rules.map(|(number, line)| Rule::parse(line).ok_or(number));
        rules.collect::<Result<_, _>>().map(Self)
    }

    /// `path` starts from the chart's folder.
    pub fn excludes(&self, path: &str, is_folder: bool) -> bool {
        self.0.iter().any(|rule| rule.matches(path, is_folder) != rule.is_negated)
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let text = line.strip_prefix('!').unwrap_or(line);
        let text = text.strip_suffix('/').unwrap_or(text);
        let mut names = vec![Vec::new()];
        let mut rest = text.strip_prefix('/').unwrap_or(text).chars();
        while let Some(next) = rest.next() {
            let literal = |it| Token::One { ranges: vec![it..=it], is_negated: false };
            let token = match next {
                '/' => {
                    names.push(Vec::new());
                    continue;
                }
                '*' => Token::Star,
                '?' => Token::One { ranges: Vec::new(), is_negated: true },
                '[' => parse_class(&mut rest)?,
                // A pattern that ends in the middle of an escape matches nothing.
                '\\' => literal(rest.next().unwrap_or('/')),
                other => literal(other),
            };
            names.last_mut()?.push(token);
        }
        (!line.contains("**")).then_some(Self {
            names,
            is_for_whole_path: text.contains('/'),
            is_for_folders: line.ends_with('/'),
            is_negated: line.starts_with('!'),
        })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let count = if self.is_for_whole_path { usize::MAX } else { 1 };
        let names = || path.rsplit('/').take(count);
        (is_folder || !self.is_for_folders)
            && names().count() == self.names.len()
            && names().zip(self.names.iter().rev()).all(|(name, tokens)| matches(tokens, name))
    }
}

/// Reads what follows a `[`.
fn parse_class(rest: &mut Chars<'_>) -> Option<Token> {
    let skip = |rest: &mut Chars<'_>, it| rest.as_str().starts_with(it) && rest.next().is_some();
    let member = |rest: &mut Chars<'_>| match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        other => Some(other),
    };
    let is_negated = skip(rest, '^');
    let mut ranges = Vec::new();
    while ranges.is_empty() || !skip(rest, ']') {
        let low = member(rest)?;
        ranges.push(low..=if skip(rest, '-') { member(rest)? } else { low });
    }
    Some(Token::One { ranges, is_negated })
}

/// After a mismatch only the last star takes one more character, so no pattern takes long.
fn matches(mut tokens: &[Token], name: &str) -> bool {
    let mut rest = name.chars();
    let mut after_star = None;
    loop {
        if let [Token::Star, later @ ..] = tokens {
            tokens = later;
            after_star = Some((later, rest.clone()));
            continue;
        }
        match (tokens, rest.next(), &mut after_star) {
            ([], None, _) => return true,
            ([Token::One { ranges, is_negated }, later @ ..], Some(next), _)
                if ranges.iter().any(|range| range.contains(&next)) != *is_negated =>
            {
                tokens = later;
            }
            (_, Some(_), Some((later, from))) => {
                from.next();
                (tokens, rest) = (*later, from.clone());
            }
            _ => return false,
        }
    }
}
