//! Replaces `${…}` in the text before it is parsed, as clusterctl does.
//!
//! Outside quotes, a value is inserted as YAML, so it can be a number or a whole mapping entry.
//! Inside quotes or a block scalar, the value must stay a string. There a random token is inserted,
//! and replaced by the value after the scalar is parsed.

mod context;
mod evaluate;
mod quoting;
mod syntax;
mod tokens;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::context::{Context, ContextFinder, OPT_OUT_HINT};
use self::evaluate::{Evaluator, Piece};
use self::quoting::Quoting;
pub use self::syntax::is_variable_name;
use self::syntax::{OccurrenceKind, Placeholder};
use self::tokens::Tokens;
use crate::read::{Collector, parse_all};
use crate::{
    Error, File, Limits, ListStrategy, Location, Object, ObjectSelector, Patch, Problem, text,
};

const WITHHELD_PARSER_MESSAGE: &str = "the parser's message is hidden, \
    because it could quote a Secret; if a value from a Secret is the cause, \
    put that placeholder in quotes";

/// The value of a variable.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    /// The text that replaces the placeholder.
    pub value: String,
    /// The value came from a Secret, and must not be shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
}

/// The variables of one render. It also collects which variables were unset, and which secret
/// values were used.
pub struct Substitution {
    values: BTreeMap<String, Variable>,
    allow_unset: bool,
    limits: Limits,
    tokens: Tokens,
    quoting: Quoting,
    /// The patches that may add an opt-out annotation.
    patches: Vec<Patch>,
    /// How many more bytes the variables may expand to.
    budget: usize,
    unset: BTreeSet<String>,
    secrets: BTreeSet<String>,
}

/// A text that is ready to be parsed.
#[derive(Default)]
struct Expanded {
    text: String,
    /// The value of each token, by index.
    token_values: Vec<String>,
    /// The variables that the text has used so far.
    named: HashSet<String>,
    has_secret: bool,
    has_secret_as_yaml: bool,
}

impl Expanded {
    /// Replaces the parser's message if it could quote a secret value.
    fn redact_error(&self, mut error: Error) -> Error {
        if let (Problem::Yaml(words) | Problem::Json(words), true) =
            (&mut error.problem, self.has_secret_as_yaml)
        {
            WITHHELD_PARSER_MESSAGE.clone_into(words);
        }
        error
    }
}

impl Substitution {
    /// With `allow_unset`, a variable that has no value and no default is empty, and not an error.
    pub fn new(values: BTreeMap<String, Variable>, allow_unset: bool, limits: &Limits) -> Self {
        Self {
            values,
            allow_unset,
            limits: *limits,
            tokens: Tokens::new(),
            quoting: Quoting::default(),
            patches: Vec::new(),
            budget: limits.unpacked_bytes,
            unset: BTreeSet::new(),
            secrets: BTreeSet::new(),
        }
    }

    /// Notes which placeholders are quoted in a file that kustomize will read. kustomize drops the
    /// quotes, and the values must still become strings.
    pub fn learn_quotes(&mut self, bytes: &[u8]) {
        if let Ok(text) = text::decode(bytes)
            && text.contains("${")
        {
            self.quoting.learn(&text, 0);
        }
    }

    /// The secret values that were substituted so far, both as text and as parsed YAML.
    pub fn secrets(&self) -> impl Iterator<Item = Value> {
        self.secrets.iter().flat_map(|secret| {
            let read = parse_all(secret, &self.limits, &|_| {}).unwrap_or_default();
            read.into_iter().chain([secret.as_str().into()])
        })
    }

    /// As [`Patch::parse`], with variables replaced.
    ///
    /// Call it before [`Self::read`]. That call reports the patch's unset variables with the
    /// others, and skips objects to which the patch adds the opt-out annotation.
    pub fn patch(
        &mut self,
        text: &str,
        target: Option<&ObjectSelector>,
        lists: ListStrategy,
    ) -> Result<Patch, Error> {
        let expanded = self.expand(text)?;
        let fill = |text: &mut String| self.tokens.fill(text, &expanded.token_values);
        let parsed = parse_all(&expanded.text, &self.limits, &fill)
            .and_then(|documents| Patch::new(documents, target, lists, expanded.has_secret));
        let patch = match parsed {
            // An unset variable may have caused the error. `read` reports the variable instead.
            Err(_) if !self.unset.is_empty() => Patch::default(),
            parsed => parsed.map_err(|error| expanded.redact_error(error))?,
        };
        if text.replace("~1", "/").contains(OPT_OUT_HINT) {
            self.patches.push(patch.clone());
        }
        Ok(patch)
    }

    /// As [`crate::read_partial`], with variables replaced.
    pub fn read<'a>(
        &mut self,
        files: impl IntoIterator<Item = File<'a>>,
    ) -> Result<Vec<Object>, Error> {
        let limits = self.limits;
        let mut collector = Collector::new(&limits);
        let mut first_fault = None;
        for file in files {
            let bytes = collector.unpack(file.bytes).map_err(|error| file.add_name_to(error))?;
            let written = text::decode(&bytes).map_err(|error| file.add_name_to(error))?;
            let expanded = self.expand(&written).map_err(|error| file.add_name_to(error))?;
            // After an error the remaining files are still expanded, so that all unset variables
            // are reported together.
            if first_fault.is_some() {
                continue;
            }
            let before = collector.objects.len();
            let fill = |text: &mut String| self.tokens.fill(text, &expanded.token_values);
            let added = collector.add(file.name, &expanded.text, Some(&fill));
            first_fault = added.err().map(|error| file.add_name_to(expanded.redact_error(error)));
            if expanded.has_secret {
                first_fault =
                    self.conceal(&mut collector.objects[before..], &written).err().or(first_fault);
            }
        }
        if !self.unset.is_empty() {
            return Err(Problem::Unset(self.unset.iter().cloned().collect()).into());
        }
        first_fault.map_or(Ok(collector.objects), Err)
    }

    /// Conceals each object whose name contains a secret value, unless the file has that name
    /// literally.
    fn conceal(&self, objects: &mut [Object], written: &str) -> Result<(), Error> {
        let words = LazyCell::new(|| {
            let ends_word = |c: char| !c.is_alphanumeric() && !"-._:".contains(c);
            written.split(ends_word).collect::<HashSet<_>>()
        });
        let reveals_secret = |name: &str| {
            self.secrets.iter().any(|secret| name.contains(secret.trim()) || secret.contains(name))
                && !words.contains(name)
        };
        for object in objects {
            let id = object.id();
            if object.api_version().split('/').chain([&*id.kind]).any(reveals_secret) {
                return Err(Problem::SecretType.at(object.location().clone()));
            } else if id.namespace.iter().chain([&id.name]).any(|name| reveals_secret(name)) {
                object.conceal();
            }
        }
        Ok(())
    }

    fn expand(&mut self, text: &str) -> Result<Expanded, Error> {
        let mut expanded = Expanded::default();
        let mut start = 0;
        for document in documents(text) {
            self.expand_document(document, &mut expanded).map_err(|(problem, at)| {
                let line = 1 + text::count_line_breaks(&text.as_bytes()[..start + at]);
                problem.at(Location { line: Some(line), ..Location::default() })
            })?;
            start += document.len();
        }
        Ok(expanded)
    }

    /// An error comes with its byte offset in `text`.
    fn expand_document(&mut self, text: &str, out: &mut Expanded) -> Result<(), (Problem, usize)> {
        let occurrences = syntax::occurrences(text);
        let Self { tokens, quoting, patches, limits, .. } = &*self;
        let contexts = match &occurrences[..] {
            [] => Vec::new(),
            occurrences => {
                ContextFinder { tokens, quoting, patches, limits }.contexts(text, occurrences)
            }
        };
        let mut at = 0;
        for (occurrence, context) in occurrences.iter().zip(contexts) {
            if context == Context::Untouched {
                continue;
            }
            out.text += &text[at..occurrence.range.start];
            at = occurrence.range.end;
            let outcome = match &occurrence.kind {
                OccurrenceKind::Dollar => {
                    out.text.push('$');
                    Ok(())
                }
                OccurrenceKind::Broken(why) => Err(Problem::Placeholder(why)),
                OccurrenceKind::Placeholder(placeholder) => self.insert(placeholder, context, out),
            };
            outcome.map_err(|problem| (problem, occurrence.range.start))?;
        }
        out.text += &text[at..];
        Ok(())
    }

    fn insert(
        &mut self,
        placeholder: &Placeholder<'_>,
        context: Context,
        out: &mut Expanded,
    ) -> Result<(), Problem> {
        let name = placeholder.name;
        // As in clusterctl, its first use in a file decides whether a variable is required.
        let is_required =
            out.named.insert(name.into()) && placeholder.arguments.iter().all(Vec::is_empty);
        if is_required && !self.allow_unset && !self.values.contains_key(name) {
            self.unset.insert(name.into());
        }
        let pieces = Evaluator { values: &self.values, budget: &mut self.budget }
            .evaluate(placeholder)
            .ok_or(Problem::TooMuchExpansion(self.limits.unpacked_bytes))?;
        if context == Context::Unquoted {
            self.write_token("", out);
        }
        for piece in pieces.iter().filter(|piece| !piece.text().is_empty()) {
            let needs_token = match piece {
                Piece::Literal(_) => context == Context::Unquoted,
                Piece::FromVariable { .. } => context != Context::Plain,
            };
            if piece.is_secret() && !piece.text().trim().is_empty() {
                self.secrets.insert(piece.text().into());
                out.has_secret = true;
                out.has_secret_as_yaml = out.has_secret_as_yaml || !needs_token;
            }
            if needs_token {
                self.write_token(piece.text(), out);
            } else {
                out.text += piece.text();
            }
        }
        Ok(())
    }

    /// Writes a token that is replaced by `text` after parsing.
    fn write_token(&self, text: &str, out: &mut Expanded) {
        out.text += &self.tokens.word(out.token_values.len());
        out.token_values.push(text.into());
    }
}

/// Splits the text before each `---` and `...` line. Those end a document in any context.
fn documents(text: &str) -> impl Iterator<Item = &str> {
    let is_marker = |line: &str| {
        let after = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        after.is_some_and(|after| after.chars().next().is_none_or(char::is_whitespace))
    };
    let starts =
        text.match_indices('\n').map(|(at, _)| at + 1).filter(move |&at| is_marker(&text[at..]));
    starts.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}
