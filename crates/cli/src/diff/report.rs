//! What `freshet diff` found, in the one shape that its text and its Markdown are made from.

use freshet_ops::diff::{Change, Comparison, ReviewedComponent};
use freshet_ops::short_digest;

/// The result for one Component.
pub struct Section {
    /// Names the Component, and the two sides unless those are checkouts.
    pub title: String,
    /// What a reader should know beside the changes.
    pub notes: Vec<String>,
    /// The objects that differ.
    pub changes: Vec<Change>,
    /// What could not be compared.
    pub errors: Vec<String>,
    /// The command that applies the changes.
    pub approval: Option<String>,
}

impl Section {
    /// Whether there is nothing to say about the Component.
    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.changes.is_empty() && self.errors.is_empty()
    }
}

impl From<Comparison> for Section {
    fn from(comparison: Comparison) -> Self {
        let Comparison { component, from, to, changes, failures, approvable, .. } = comparison;
        let command = |digest: String| {
            format!("freshet approve {} {}", component.arguments(), short_digest(&digest))
        };
        Self {
            title: format!("{component}, from {from} to {to}"),
            notes: Vec::new(),
            changes,
            errors: failures.iter().map(ToString::to_string).collect(),
            approval: approvable.map(command),
        }
    }
}

impl From<ReviewedComponent> for Section {
    fn from(ReviewedComponent { title, changes, notes, .. }: ReviewedComponent) -> Self {
        let (changes, errors) = match changes {
            Ok(changes) => (changes, Vec::new()),
            Err(error) => {
                (Vec::new(), vec![format!("{title}: {}", freshet_service::with_causes(&error))])
            }
        };
        Self { title, notes, changes, errors, approval: None }
    }
}
