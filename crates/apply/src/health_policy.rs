//! The rules that an owner sets for the health of its objects.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use freshet_health::expression::Rule;
use freshet_health::{Health, Inconclusive};
use freshet_manifest::ObjectId;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::live::is_watched_by_metadata;

/// Rules take turns on this many threads, so that no owner's rules can take every processor.
static EVALUATIONS: Semaphore = Semaphore::const_new(2);

/// How an owner's objects are judged.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct HealthPolicy {
    rules: Vec<Arc<KindRule>>,
    /// The group, the kind, the namespace and the name of each entry. `None` matches anything.
    ignored: Vec<[Option<String>; 4]>,
    /// How long the objects may take to become healthy.
    pub timeout: Option<Duration>,
    /// The objects were last reported as healthy. An object with no status has had its time then.
    pub was_healthy: bool,
}

/// One rule, which is compiled when it is first needed.
#[derive(Debug)]
pub(crate) struct KindRule {
    source: RuleSource,
    compiled: OnceLock<Result<Rule, String>>,
}

#[derive(Debug, PartialEq)]
struct RuleSource {
    api_version: String,
    kind: Option<String>,
    current: String,
    in_progress: Option<String>,
    failed: Option<String>,
    is_repeated: bool,
}

impl HealthPolicy {
    /// Adds a rule for one kind, or without `kind` for the whole group of `api_version`.
    pub fn add_rule(
        &mut self,
        api_version: &str,
        kind: Option<&str>,
        current: &str,
        in_progress: Option<&str>,
        failed: Option<&str>,
    ) {
        let kind = kind.filter(|kind| !kind.is_empty());
        let before = self.rules.len();
        self.rules.retain(|rule| !rule.is_for(group_of(api_version), kind));
        let source = RuleSource {
            api_version: api_version.into(),
            kind: kind.map(Into::into),
            current: current.into(),
            in_progress: in_progress.map(Into::into),
            failed: failed.map(Into::into),
            is_repeated: self.rules.len() < before,
        };
        self.rules.push(Arc::new(KindRule { source, compiled: OnceLock::new() }));
    }

    /// Makes the objects that match every given part count as healthy.
    pub fn ignore(
        &mut self,
        group: Option<&str>,
        kind: Option<&str>,
        namespace: Option<&str>,
        name: Option<&str>,
    ) {
        self.ignored.push([group, kind, namespace, name].map(|part| part.map(Into::into)));
    }

    /// The policy for objects that the owner only waits for. The rules count, and nothing is ignored.
    #[must_use]
    pub fn for_dependencies(self) -> Self {
        Self { ignored: Vec::new(), was_healthy: false, ..self }
    }

    /// What is wrong with each rule that cannot be used.
    pub async fn mistakes(&self) -> Vec<String> {
        let mut mistakes = Vec::new();
        for rule in &self.rules {
            if rule.compiled.get().is_none() {
                let rule = rule.clone();
                in_turn(move || rule.compiled().is_ok()).await;
            }
            mistakes.extend(rule.compiled.get().and_then(|it| it.as_ref().err()).cloned());
        }
        mistakes
    }

    /// Takes the place of `earlier`, and keeps those of its compiled rules that have not changed.
    pub(crate) fn replace(mut self, earlier: &mut Self) {
        for rule in &mut self.rules {
            if let Some(same) = earlier.rules.iter().find(|it| *it == rule) {
                *rule = same.clone();
            }
        }
        *earlier = self;
    }

    /// Whether Freshet's own verdict counts for every object.
    pub(crate) fn is_empty(&self) -> bool {
        self.rules.is_empty() && self.ignored.is_empty()
    }

    pub(crate) fn ignores(&self, id: &ObjectId) -> bool {
        let own = [Some(&id.group), Some(&id.kind), id.namespace.as_ref(), Some(&id.name)];
        self.ignored.iter().any(|entry| {
            entry.iter().zip(own).all(|(wanted, own)| wanted.is_none() || wanted.as_ref() == own)
        })
    }

    /// Whether one of the owner's rules judges the object.
    pub fn has_rule_for(&self, id: &ObjectId) -> bool {
        self.rule_for(id).is_some()
    }

    pub(crate) fn rule_for(&self, id: &ObjectId) -> Option<&Arc<KindRule>> {
        let find = |kind| self.rules.iter().find(|rule| rule.is_for(&id.group, kind));
        let of_group = || find(None).filter(|_| !is_watched_by_metadata(&id.group, &id.kind));
        find(Some(&id.kind)).or_else(of_group)
    }

    /// How long an object gets for its first status. The wait must not use up a short timeout, or a
    /// correct revision would be rolled back.
    pub(crate) fn status_wait(&self) -> Duration {
        self.timeout.map_or(Duration::MAX, |it| it / 2).min(Inconclusive::STATUS_WAIT)
    }
}

impl KindRule {
    /// Judges `object` on another thread. The items of a list lack `apiVersion` and `kind`.
    pub async fn judge(self: Arc<Self>, id: &ObjectId, version: &str, mut object: Value) -> Health {
        if let Some(fields) = object.as_object_mut() {
            let api_version = format!("{}/{version}", id.group);
            fields.insert("apiVersion".into(), api_version.trim_start_matches('/').into());
            fields.insert("kind".into(), id.kind.clone().into());
        }
        let judge = move || match self.compiled() {
            Ok(rule) => rule.judge(&object),
            Err(mistake) => Health::Failed(mistake.clone().into()),
        };
        let interrupted = Health::InProgress("its health rule could not be evaluated".into());
        in_turn(judge).await.unwrap_or(interrupted)
    }

    fn is_for(&self, group: &str, kind: Option<&str>) -> bool {
        group_of(&self.source.api_version) == group && self.source.kind.as_deref() == kind
    }

    fn compiled(&self) -> &Result<Rule, String> {
        let RuleSource { api_version, kind, current, in_progress, failed, is_repeated } =
            &self.source;
        let group = group_of(api_version);
        self.compiled.get_or_init(|| {
            let rule = if *is_repeated {
                Err("there is more than one, and a rule counts for every version of its group"
                    .into())
            } else if kind.as_ref().is_some_and(|kind| is_watched_by_metadata(group, kind)) {
                Err("Freshet watches only the metadata of this kind".into())
            } else if group.is_empty() && api_version != "v1" {
                Err(format!("apiVersion must be v1, or GROUP/VERSION such as {api_version}/v1"))
            } else {
                Rule::compile(current, in_progress.as_deref(), failed.as_deref())
            };
            let subject = kind.as_ref().unwrap_or(api_version);
            rule.map_err(|why| format!("the health rule for {subject} is invalid: {why}"))
        })
    }
}

impl PartialEq for KindRule {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Runs `work` where it may block. `None` if the process is shutting down.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let turn = EVALUATIONS.acquire().await.ok()?;
    let work = move || {
        let _turn = turn;
        work()
    };
    tokio::task::spawn_blocking(work).await.ok()
}
