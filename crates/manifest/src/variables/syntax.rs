//! Finds `$$` and `${…}` in a text, and parses each placeholder. The grammar is that of clusterctl.

use std::ops::Range;

const MAX_NESTING: usize = 32;
const UNCLOSED: &str = "the closing } is missing";

/// One `$$` or `${…}`, and its byte range.
pub struct Occurrence<'t> {
    pub range: Range<usize>,
    pub kind: OccurrenceKind<'t>,
}

pub enum OccurrenceKind<'t> {
    /// `$$`.
    Dollar,
    /// A `${` that is not a valid placeholder, and why. It is no error in a comment, or in an
    /// object that has opted out.
    Broken(&'static str),
    Placeholder(Placeholder<'t>),
}

pub struct Placeholder<'t> {
    pub name: &'t str,
    pub form: Form,
    /// No form has more than two arguments.
    pub arguments: [Vec<Part<'t>>; 2],
}

pub enum Part<'t> {
    Text(&'t str),
    Placeholder(Placeholder<'t>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Value,
    Length,
    Default,
    Substring,
    Case { upper: bool, all: bool },
    Trim { suffix: bool, longest: bool },
    Replace(ReplaceMode),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReplaceMode {
    First,
    All,
    Prefix,
    Suffix,
}

/// Longer operators come first. Unlike in bash, `:+` and `:?` also give a default, as in
/// clusterctl.
const OPERATORS: [(&str, Form); 18] = [
    (":=", Form::Default),
    (":-", Form::Default),
    (":+", Form::Default),
    (":?", Form::Default),
    ("=", Form::Default),
    (":", Form::Substring),
    ("^^", Form::Case { upper: true, all: true }),
    ("^", Form::Case { upper: true, all: false }),
    (",,", Form::Case { upper: false, all: true }),
    (",", Form::Case { upper: false, all: false }),
    ("##", Form::Trim { suffix: false, longest: true }),
    ("#", Form::Trim { suffix: false, longest: false }),
    ("%%", Form::Trim { suffix: true, longest: true }),
    ("%", Form::Trim { suffix: true, longest: false }),
    ("//", Form::Replace(ReplaceMode::All)),
    ("/#", Form::Replace(ReplaceMode::Prefix)),
    ("/%", Form::Replace(ReplaceMode::Suffix)),
    ("/", Form::Replace(ReplaceMode::First)),
];

/// Whether `name` can be a variable: letters, digits and `_`, and not empty.
pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn occurrences(text: &str) -> Vec<Occurrence<'_>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(start) = text[at..].find('$').map(|offset| at + offset) {
        at = start + 2;
        let kind = match text.as_bytes().get(start + 1) {
            Some(b'$') => OccurrenceKind::Dollar,
            Some(b'{') => {
                let mut rest = Cursor(&text[at..]);
                rest.placeholder(0).map_or_else(OccurrenceKind::Broken, |placeholder| {
                    at = text.len() - rest.0.len();
                    OccurrenceKind::Placeholder(placeholder)
                })
            }
            _ => {
                at = start + 1;
                continue;
            }
        };
        found.push(Occurrence { range: start..at, kind });
    }
    found
}

/// The text that is still to be parsed.
struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'t str {
        let taken;
        (taken, self.0) = self.0.split_at(bytes);
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'t str {
        self.take(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()))
    }

    /// Parses from after the `${` to after the `}`.
    fn placeholder(&mut self, depth: usize) -> Result<Placeholder<'t>, &'static str> {
        if depth == MAX_NESTING {
            return Err("placeholders are nested more than 32 deep");
        }
        let is_length = self.skip("#");
        self.take_while(char::is_whitespace);
        let name = self.take_while(is_name_char);
        if name.is_empty() {
            return Err("the variable name is missing");
        }
        let form = if is_length {
            Form::Length
        } else {
            OPERATORS.iter().find(|(sign, _)| self.skip(sign)).map_or(Form::Value, |found| found.1)
        };
        let mut arguments = [Vec::new(), Vec::new()];
        match form {
            Form::Value | Form::Length | Form::Case { .. } => {
                self.take_while(char::is_whitespace);
            }
            Form::Default | Form::Trim { .. } => arguments[0] = self.argument("}", false, depth)?,
            Form::Substring | Form::Replace(_) => {
                let (ends, escapes) =
                    if form == Form::Substring { (":}", false) } else { ("/}", true) };
                arguments[0] = self.argument(ends, escapes, depth)?;
                if self.skip(&ends[..1]) {
                    arguments[1] = self.argument("}", escapes, depth)?;
                }
            }
        }
        if self.skip("}") {
            Ok(Placeholder { name, form, arguments })
        } else {
            Err("a variable name may have only letters, digits and _, \
                 and must be followed by } or an operator")
        }
    }

    fn argument(
        &mut self,
        ends: &str,
        escapes: bool,
        depth: usize,
    ) -> Result<Vec<Part<'t>>, &'static str> {
        let mut parts = Vec::new();
        loop {
            let text = self.take_while(|c| !ends.contains(c) && c != '$' && c != '\\');
            parts.extend((!text.is_empty()).then_some(Part::Text(text)));
            if self.0.is_empty() {
                return Err(UNCLOSED);
            } else if self.0.starts_with(|c| ends.contains(c)) {
                return Ok(parts);
            } else if escapes && ["$$", r"\/", r"\\"].iter().any(|pair| self.0.starts_with(pair)) {
                parts.push(Part::Text(&self.take(2)[1..]));
            } else if self.skip("${") {
                parts.push(Part::Placeholder(self.placeholder(depth + 1)?));
            } else {
                parts.push(Part::Text(self.take(1)));
            }
        }
    }
}
