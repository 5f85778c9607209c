//! `${…}`, replaced in the text before it is parsed, as clusterctl does.
//!
//! Outside quotes a value is YAML, and may be a number or a whole entry of a mapping. Within quotes
//! or a block it stays text: a token takes its place until the scalar is parsed.

mod context;
mod evaluate;
mod quoting;
mod syntax;
mod tokens;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::context::{Context, OPT_OUT_HINT, Surveyor};
use self::evaluate::{Evaluator, Piece};
use self::quoting::Quoting;
pub use self::syntax::is_variable_name;
use self::syntax::{Placeholder, What};
use self::tokens::Tokens;
use crate::read::{Collector, parse_all};
use crate::{
    Error, File, Limits, ListStrategy, Location, Object, ObjectSelector, Patch, Problem, text,
};

const BROKEN_BY_SECRET: &str = "the parser's words are withheld, since they could quote a Secret; \
    if its value is the cause, put that placeholder in quotes";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub value: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_secret: bool,
}

/// The variables of one render, and what it has found of them.
pub struct Substitution {
    values: BTreeMap<String, Variable>,
    allow_unset: bool,
    limits: Limits,
    tokens: Tokens,
    quoting: Quoting,
    /// Those that may add an opt-out.
    patches: Vec<Patch>,
    budget: usize,
    unset: BTreeSet<String>,
    secrets: BTreeSet<String>,
}

/// A text that is ready to be parsed.
#[derive(Default)]
struct Expanded {
    text: String,
    /// What its tokens stand for.
    held: Vec<String>,
    /// The variables that it has named.
    named: HashSet<String>,
    has_secret: bool,
    has_secret_as_yaml: bool,
}

impl Expanded {
    fn discreet(&self, mut error: Error) -> Error {
        if let (Problem::Yaml(words) | Problem::Json(words), true) =
            (&mut error.problem, self.has_secret_as_yaml)
        {
            BROKEN_BY_SECRET.clone_into(words);
        }
        error
    }
}

impl Substitution {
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

    /// For a file that kustomize reads, so that what it has in quotes stays text in the output.
    pub fn learn_quotes(&mut self, bytes: &[u8]) {
        if let Ok(text) = text::decode(bytes)
            && text.contains("${")
        {
            self.quoting.learn(&text, 0);
        }
    }

    /// What Secrets have put into the texts so far, in each form that it took.
    pub fn secrets(&self) -> impl Iterator<Item = Value> {
        self.secrets.iter().flat_map(|secret| {
            let read = parse_all(secret, &self.limits, &|_| {}).unwrap_or_default();
            read.into_iter().chain([secret.as_str().into()])
        })
    }

    /// As [`Patch::parse`]. Call it before [`Self::read`], which reports its unset variables with
    /// the others, and leaves alone an object to which it adds the opt-out.
    pub fn patch(
        &mut self,
        text: &str,
        target: Option<&ObjectSelector>,
        lists: ListStrategy,
    ) -> Result<Patch, Error> {
        let expanded = self.expand(text)?;
        let fill = |text: &mut String| self.tokens.fill(text, &expanded.held);
        let parsed = parse_all(&expanded.text, &self.limits, &fill)
            .and_then(|documents| Patch::new(documents, target, lists, expanded.has_secret));
        let patch = match parsed {
            // A blank may be what broke it.
            Err(_) if !self.unset.is_empty() => Patch::default(),
            parsed => parsed.map_err(|error| expanded.discreet(error))?,
        };
        if text.replace("~1", "/").contains(OPT_OUT_HINT) {
            self.patches.push(patch.clone());
        }
        Ok(patch)
    }

    /// As [`crate::read_partial`].
    pub fn read<'a>(
        &mut self,
        files: impl IntoIterator<Item = File<'a>>,
    ) -> Result<Vec<Object>, Error> {
        let limits = self.limits;
        let (mut collector, mut first_fault) = (Collector::new(&limits), None);
        for file in files {
            let bytes = collector.unpack(file.bytes).map_err(|error| file.blame(error))?;
            let written = text::decode(&bytes).map_err(|error| file.blame(error))?;
            let expanded = self.expand(&written).map_err(|error| file.blame(error))?;
            // The other files are still expanded, for the sake of one list of what is unset.
            if first_fault.is_some() {
                continue;
            }
            let before = collector.objects.len();
            let fill = |text: &mut String| self.tokens.fill(text, &expanded.held);
            let added = collector.add(file.name, &expanded.text, Some(&fill));
            first_fault = added.err().map(|error| file.blame(expanded.discreet(error)));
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

    /// Those whose name has a secret in it, unless the file spells that name out.
    fn conceal(&self, objects: &mut [Object], written: &str) -> Result<(), Error> {
        let words = LazyCell::new(|| {
            let ends_word = |c: char| !c.is_alphanumeric() && !"-._:".contains(c);
            written.split(ends_word).collect::<HashSet<_>>()
        });
        let gives_away = |name: &str| {
            self.secrets.iter().any(|secret| name.contains(secret.trim()) || secret.contains(name))
                && !words.contains(name)
        };
        for object in objects {
            let id = object.id();
            if object.api_version().split('/').chain([&*id.kind]).any(gives_away) {
                return Err(Problem::SecretType.at(object.location().clone()));
            } else if id.namespace.iter().chain([&id.name]).any(|name| gives_away(name)) {
                object.conceal();
            }
        }
        Ok(())
    }

    fn expand(&mut self, text: &str) -> Result<Expanded, Error> {
        let (mut expanded, mut start) = (Expanded::default(), 0);
        for document in documents(text) {
            self.expand_document(document, &mut expanded).map_err(|(problem, at)| {
                let line = 1 + text::count_line_breaks(&text.as_bytes()[..start + at]);
                problem.at(Location { line: Some(line), ..Location::default() })
            })?;
            start += document.len();
        }
        Ok(expanded)
    }

    /// An error says at which byte.
    fn expand_document(&mut self, text: &str, out: &mut Expanded) -> Result<(), (Problem, usize)> {
        let spots = syntax::spots(text);
        let Self { tokens, quoting, patches, limits, .. } = &*self;
        let contexts = match &spots[..] {
            [] => Vec::new(),
            spots => Surveyor { tokens, quoting, patches, limits }.contexts(text, spots),
        };
        let mut at = 0;
        for (spot, context) in spots.iter().zip(contexts) {
            if context == Context::Untouched {
                continue;
            }
            out.text += &text[at..spot.range.start];
            at = spot.range.end;
            let outcome = match &spot.what {
                What::Dollar => {
                    out.text.push('$');
                    Ok(())
                }
                What::Broken(why) => Err(Problem::Placeholder(why)),
                What::Placeholder(placeholder) => self.insert(placeholder, context, out),
            };
            outcome.map_err(|problem| (problem, spot.range.start))?;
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
            self.hold("", out);
        }
        for piece in pieces.iter().filter(|piece| !piece.text().is_empty()) {
            let is_held = match piece {
                Piece::Written(_) => context == Context::Unquoted,
                Piece::Given { .. } => context != Context::Plain,
            };
            if piece.is_secret() && !piece.text().trim().is_empty() {
                self.secrets.insert(piece.text().into());
                (out.has_secret, out.has_secret_as_yaml) =
                    (true, out.has_secret_as_yaml || !is_held);
            }
            if is_held {
                self.hold(piece.text(), out);
            } else {
                out.text += piece.text();
            }
        }
        Ok(())
    }

    fn hold(&self, text: &str, out: &mut Expanded) {
        out.text += &self.tokens.word(out.held.len());
        out.held.push(text.into());
    }
}

/// The text, cut before each `---` and `...`, which end a document wherever they stand.
fn documents(text: &str) -> impl Iterator<Item = &str> {
    let is_marker = |line: &str| {
        let after = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        after.is_some_and(|after| after.chars().next().is_none_or(char::is_whitespace))
    };
    let starts =
        text.match_indices('\n').map(|(at, _)| at + 1).filter(move |&at| is_marker(&text[at..]));
    starts.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}
