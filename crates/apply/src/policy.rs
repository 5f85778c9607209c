//! The rules that an owner sets for adoption, drift repair and pruning.

use freshet_manifest::ObjectId;

/// What an owner lets the engine do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    /// What to do about drift.
    pub drift: DriftPolicy,
    /// What to do about objects that leave the source.
    pub prune: PrunePolicy,
    /// Take objects that another delivery tool has marked.
    pub adopt: bool,
    /// On adoption, take only the fields of the tool with this name. `None` takes those of all
    /// delivery tools and of kubectl.
    pub adopt_from: Option<&'static str>,
    /// The secret values to remove from failures and drift reports.
    pub hidden: crate::Redactor,
    /// Kinds that are never replaced, and are deleted only if annotated. Each is `Kind`,
    /// `Kind.group` or `*.group`.
    pub protected: Vec<String>,
}

/// What to do when a live object differs from its manifest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct DriftPolicy {
    /// Report drift, and do not repair it.
    pub report_only: bool,
    /// Keep fields that someone added with kubectl.
    pub keep_added: bool,
    /// Fields that are set at creation, and then left to others.
    pub ignore: Vec<IgnoredFields>,
}

/// What to do about objects that leave the source.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PrunePolicy {
    /// Delete them. An object's `freshet.dev/prune` annotation overrides this.
    pub enabled: bool,
    /// Deleting more than this share of the objects, and more than five, needs approval.
    pub max_percent: usize,
    /// The id of the [`HeldDeletions`](crate::HeldDeletions) that were approved.
    pub approved: Option<String>,
}

/// Fields whose drift is ignored, in the objects that match every selector field that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct IgnoredFields {
    /// The API group. The core group is the empty string.
    pub group: Option<String>,
    /// The kind.
    pub kind: Option<String>,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: Option<String>,
    /// JSON pointers, such as `/spec/replicas`.
    pub paths: Vec<String>,
}

impl Policy {
    pub(crate) fn ignored(&self, id: &ObjectId) -> Vec<String> {
        let matches = |rule: &&IgnoredFields| {
            [
                (&rule.group, Some(&id.group)),
                (&rule.kind, Some(&id.kind)),
                (&rule.namespace, id.namespace.as_ref()),
                (&rule.name, Some(&id.name)),
            ]
            .into_iter()
            .all(|(wanted, own)| wanted.is_none() || wanted.as_ref() == own)
        };
        self.drift.ignore.iter().filter(matches).flat_map(|rule| rule.paths.clone()).collect()
    }

    /// Whether the object's kind is in [`Self::protected`].
    pub fn protects(&self, id: &ObjectId) -> bool {
        self.protected.iter().any(|pattern| {
            let (kind, group) = pattern.split_once('.').unwrap_or((pattern, ""));
            group == id.group && (kind == "*" || kind.eq_ignore_ascii_case(&id.kind))
        })
    }
}
