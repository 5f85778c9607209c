//! What can be wrong with an input, and where in the input it is.

use std::fmt;
use std::sync::Arc;

use freshet_reason::{Fault, Reason};

use crate::ObjectId;

/// A position in the input. Numbers count from 1.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Location {
    /// The file's path. Set when the source has several files.
    pub file: Option<Arc<str>>,
    /// The document in the file.
    pub document: Option<usize>,
    /// The item in a `List`.
    pub item: Option<usize>,
    /// The line in the file.
    pub line: Option<usize>,
}

impl Location {
    pub(crate) fn new(document: usize, line: usize) -> Self {
        Self { document: Some(document), line: Some(line), ..Self::default() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbered = [("document", self.document), ("item", self.item), ("line", self.line)]
            .into_iter()
            .filter_map(|(name, number)| Some(format!("{name} {}", number?)));
        let parts: Vec<_> = self.file.iter().map(ToString::to_string).chain(numbered).collect();
        f.write_str(&parts.join(", "))
    }
}

/// What is wrong with an input. No variant quotes a value, because any value may be secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The source has no objects.
    #[error("the source is empty: it holds no objects")]
    Empty,
    /// A document is not a Kubernetes object.
    #[error("not a Kubernetes manifest: {0}")]
    NotAManifest(&'static str),
    /// The bytes are not valid text or gzip.
    #[error("unreadable text: {0}")]
    Encoding(&'static str),
    /// A YAML syntax error.
    #[error("invalid YAML: {0}")]
    Yaml(String),
    /// A JSON syntax error.
    #[error("invalid JSON: {0}")]
    Json(String),
    /// The object lacks this required field.
    #[error("the object has no {0}")]
    Missing(&'static str),
    /// A field has the wrong type or form.
    #[error("{field} must be {expected}")]
    Field {
        /// The field's path, such as `metadata.name`.
        field: &'static str,
        /// What the field must be.
        expected: &'static str,
    },
    /// Two objects have the same identity.
    #[error("{id} is defined twice; the first is at {first}")]
    Duplicate {
        /// The identity that both have.
        id: Box<ObjectId>,
        /// Where the first of them is defined.
        first: Box<Location>,
    },
    /// Exceeds [`Limits::objects`](crate::Limits::objects).
    #[error("more than {0} objects (--max-objects)")]
    TooManyObjects(usize),
    /// Exceeds [`Limits::depth`](crate::Limits::depth).
    #[error("nested deeper than {0} levels (--max-depth)")]
    TooDeep(usize),
    /// Exceeds [`Limits::alias_bytes`](crate::Limits::alias_bytes).
    #[error("aliases expand to more than {0} bytes (--max-alias-size)")]
    TooManyAliases(usize),
    /// Exceeds [`Limits::parsed_bytes`](crate::Limits::parsed_bytes).
    #[error("needs more than {0} bytes of memory when parsed (--max-parsed-size)")]
    TooDense(usize),
    /// Exceeds [`Limits::unpacked_bytes`](crate::Limits::unpacked_bytes).
    #[error("unpacks to more than {0} bytes (--max-unpacked-size)")]
    TooLarge(usize),
    /// Exceeds [`Limits::files`](crate::Limits::files).
    #[error("more than {0} files (--max-files)")]
    TooManyFiles(usize),
    /// An archive is damaged, or has an entry that is not allowed.
    #[error("{0}")]
    Archive(&'static str),
    /// A `${…}` cannot be parsed.
    #[error(
        "invalid placeholder: {0}; write $${{ for a literal ${{, or annotate the object with freshet.dev/substitute: \"false\""
    )]
    Placeholder(&'static str),
    /// These variables are required, and have no value.
    #[error("these variables are not set: {}", .0.join(", "))]
    Unset(Vec<String>),
    /// The variables expand past [`Limits::unpacked_bytes`](crate::Limits::unpacked_bytes).
    #[error("the variables expand to more than {0} bytes (--max-unpacked-size)")]
    TooMuchExpansion(usize),
    /// A patch cannot be parsed or applied.
    #[error("{0}")]
    Patch(String),
    /// An object's `kind` or `apiVersion` comes from a secret value.
    #[error("kind and apiVersion must not come from a Secret, since they are shown in the status")]
    SecretType,
}

impl Problem {
    pub(crate) fn in_file(self, path: &str) -> Error {
        let shown: String = path.chars().take(200).flat_map(char::escape_debug).collect();
        self.at(Location { file: Some(shown.into()), ..Location::default() })
    }

    pub(crate) fn at(self, location: Location) -> Error {
        Error { problem: self, location }
    }
}

/// A problem, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    /// What is wrong.
    pub problem: Problem,
    /// Where it is in the input.
    pub location: Location,
}

impl Error {
    /// The category of the error, for a condition.
    pub fn typed_reason(&self) -> Reason {
        match self.problem {
            Problem::Empty => Reason::EmptySource,
            Problem::NotAManifest(_) => Reason::NotAManifest,
            Problem::Encoding(_) | Problem::Yaml(_) | Problem::Json(_) => Reason::InvalidSyntax,
            Problem::Missing(_) | Problem::Field { .. } | Problem::SecretType => {
                Reason::InvalidObject
            }
            Problem::Duplicate { .. } => Reason::DuplicateObject,
            Problem::TooManyObjects(_)
            | Problem::TooDeep(_)
            | Problem::TooManyAliases(_)
            | Problem::TooDense(_)
            | Problem::TooManyFiles(_)
            | Problem::TooMuchExpansion(_)
            | Problem::TooLarge(_) => Reason::LimitExceeded,
            Problem::Placeholder(_) => Reason::InvalidPlaceholder,
            Problem::Unset(_) => Reason::MissingVariables,
            Problem::Patch(_) => Reason::PatchFailed,
            Problem::Archive(_) => Reason::InvalidArchive,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(error.typed_reason(), error.to_string())
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        problem.at(Location::default())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.location != Location::default() {
            write!(f, "{}: ", self.location)?;
        }
        self.problem.fmt(f)
    }
}
