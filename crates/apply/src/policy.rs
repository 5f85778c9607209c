use freshet_manifest::ObjectId;

/// What an owner lets the engine do.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    pub drift: DriftPolicy,
    pub prune: PrunePolicy,
    /// Take objects that another delivery tool has marked.
    pub adopt: bool,
    /// The name of the one tool whose fields are taken with an object, if not those of all.
    pub adopt_from: Option<&'static str>,
    /// What no failure may quote.
    pub hidden: crate::Redactor,
    /// Kinds that are deleted only if annotated, and never replaced, as `Kind` or `Kind.group`.
    /// `*.group` is all of a group.
    pub protected: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct DriftPolicy {
    pub report_only: bool,
    pub keep_added: bool,
    pub ignore: Vec<IgnoredFields>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct PrunePolicy {
    pub enabled: bool,
    pub max_percent: usize,
    /// The id of a held set that may go.
    pub approved: Option<String>,
}

/// JSON pointers, in the objects that match each part that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct IgnoredFields {
    pub group: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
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

    pub fn protects(&self, id: &ObjectId) -> bool {
        self.protected.iter().any(|pattern| {
            let (kind, group) = pattern.split_once('.').unwrap_or((pattern, ""));
            group == id.group && (kind == "*" || kind.eq_ignore_ascii_case(&id.kind))
        })
    }
}
