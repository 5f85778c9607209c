//! A member as the API server shows it, and how it stands.

use freshet_api::{IncludeStatus, READY, RevisionStatus, TEMPLATE_ANNOTATION, UP_TO_DATE};
use freshet_lifecycle::{ObservedComponent, faults_in, includes_agree};
use freshet_proto::Digest;
use freshet_reason::Reason;
use serde_json::{Value, json};

/// The value of the annotation `freshet.dev/promoted` while the set has promoted nothing.
pub(crate) const NOTHING: &str = "none";

/// A Component that has a set's label.
#[derive(Debug, Clone)]
pub struct LiveMember {
    pub component: ObservedComponent,
    /// False while the status may be out of date, as just after a restart.
    pub is_checked: bool,
    /// Whether the spec is as the set's last write left it. Admission may have changed what was sent.
    pub is_as_written: bool,
    /// Whether others have written the spec, and the set has never applied it.
    pub needs_handover: bool,
    /// The spec, and the part of the metadata that a set writes.
    pub(crate) object: Value,
    /// Is the same for members with the same `spec.source`.
    pub(crate) source: Digest,
    pub(crate) created_at: Option<jiff::Timestamp>,
}

/// Which bytes a revision has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Content<'a> {
    digest: &'a str,
    read: &'a str,
    includes: &'a [IncludeStatus],
}

impl<'a> Content<'a> {
    fn of(revision: &'a RevisionStatus) -> Self {
        let RevisionStatus { digest, content_digest, includes, .. } = revision;
        Self { digest, read: content_digest.as_ref().unwrap_or(digest), includes }
    }

    /// Whether both are from the same state of one source.
    pub fn agrees_with(self, other: Content<'_>) -> bool {
        self.read == other.read
            || self.digest == other.digest && includes_agree(self.includes, other.includes)
    }

    /// The value of the annotation that promotes this content.
    pub fn promotion(self) -> String {
        let includes = self.includes.iter().map(|it| &*it.digest);
        let mut digests: Vec<_> = [self.read, self.digest].into_iter().chain(includes).collect();
        digests.dedup();
        digests.join(" ")
    }
}

pub(crate) fn source_of(component: &Value) -> Digest {
    let mut source = component["spec"]["source"].clone();
    source.sort_all_objects();
    Digest::of(source.to_string())
}

impl LiveMember {
    pub fn new(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let metadata = json!({
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
            "ownerReferences": metadata["ownerReferences"],
        });
        Self {
            component: ObservedComponent::new(object),
            is_checked: true,
            is_as_written: false,
            needs_handover: false,
            source: source_of(object),
            created_at: object["metadata"]["creationTimestamp"]
                .as_str()
                .and_then(|it| it.parse().ok()),
            object: json!({"metadata": metadata, "spec": object["spec"]}),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.component.name
    }

    /// Identifies the template that it was made from.
    pub(crate) fn template(&self) -> &str {
        made_from(&self.object).split(' ').next().unwrap_or_default()
    }

    /// Whether it was made from the same template and entry as `wanted`.
    pub(crate) fn is_made_as(&self, wanted: &Value) -> bool {
        let content = |it| made_from(it).split(' ').nth(1);
        content(&self.object) == content(wanted)
    }

    pub(crate) fn is_installed(&self) -> bool {
        !self.component.status.history.is_empty()
    }

    pub(crate) fn is_ready(&self) -> bool {
        let ObservedComponent { status, generation, deleted_at, .. } = &self.component;
        let ready = status.condition(READY).filter(|it| it.status == "True");
        deleted_at.is_none() && ready.is_some_and(|it| it.observed_generation == Some(*generation))
    }

    pub(crate) fn applied(&self) -> Option<Content<'_>> {
        self.component.status.applied_revision.as_ref().map(Content::of)
    }

    /// Whether it takes only what has earned promotion in another Component.
    fn follows(&self) -> bool {
        let rules = self.component.spec.as_ref().map(|spec| &spec.revision);
        rules.is_ok_and(|it| it.follow.is_some() && it.pin.is_none())
    }

    pub(crate) fn is_rolled_back(&self) -> bool {
        self.component.status.rejected_revision.is_some()
    }

    /// The content that waits for the set, or for an approval or a window after that.
    pub(crate) fn awaited(&self) -> Option<Content<'_>> {
        let status = &self.component.status;
        let holds = [Reason::AwaitingPromotion, Reason::OutsideWindow, Reason::AwaitingApproval];
        status.condition(UP_TO_DATE).filter(|it| holds.iter().any(|hold| it.reason == *hold))?;
        let pending = status.pending_revision.as_ref().map(|it| Content {
            digest: &it.digest,
            read: it.content_digest.as_ref().unwrap_or(&it.digest),
            includes: &it.includes,
        });
        if !self.follows() {
            return pending.or(status.available_revision.as_ref().map(Content::of));
        }
        let earned = || {
            status.candidates.iter().filter(|it| it.earned).map(|it| Content {
                digest: &it.digest,
                read: it.content_digest.as_ref().unwrap_or(&it.digest),
                includes: &[],
            })
        };
        pending.filter(|it| earned().any(|earned| earned.read == it.read)).or(earned().next_back())
    }

    /// Whether it has what its source has, what its pin names, or what has earned promotion.
    pub(crate) fn is_up_to_date(&self) -> bool {
        let status = &self.component.status;
        let available = status.available_revision.as_ref().map(Content::of);
        match status.condition(UP_TO_DATE) {
            Some(hold) if hold.reason == Reason::AwaitingPromotion && self.follows() => {
                self.is_installed() && self.awaited().is_none()
            }
            Some(hold) => hold.reason == Reason::Pinned,
            None => self.applied().zip(available).is_some_and(|(a, b)| a.agrees_with(b)),
        }
    }

    pub(crate) fn has_promotion_of(&self, content: Content<'_>) -> bool {
        self.component.promoted.iter().flat_map(|it| it.split(' ')).any(|it| it == content.read)
    }

    /// Whether it counts against `maxUnavailable`. A new member does once something is promoted to it.
    /// One that has rolled back does too, or a bad revision would go on to the next member.
    pub(crate) fn is_unavailable(&self) -> bool {
        let has_had_nothing =
            !self.is_installed() && self.component.promoted.as_deref() == Some(NOTHING);
        self.awaited().is_some_and(|it| self.has_promotion_of(it))
            || self.is_rolled_back()
            || !self.is_ready() && !has_had_nothing
    }

    /// What is wrong with it. A member that only waits has not failed.
    pub(crate) fn failure(&self) -> Option<&str> {
        let rolled_back = self.is_rolled_back().then_some("it has rolled back");
        faults_in(&self.component.status).next().map(|it| &*it.message).or(rolled_back)
    }
}

fn made_from(component: &Value) -> &str {
    component["metadata"]["annotations"][TEMPLATE_ANNOTATION].as_str().unwrap_or_default()
}

/// Whether `live` has every field of `wanted`. The API server adds defaults, and drops nulls.
pub(crate) fn has_all_of(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Null) => true,
        (_, Value::Object(fields)) => fields.iter().all(|(key, it)| has_all_of(&live[key], it)),
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && own.iter().zip(items).all(|(a, b)| has_all_of(a, b))
        }
        _ => live == wanted,
    }
}
