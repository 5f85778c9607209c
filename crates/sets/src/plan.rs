//! What to do next with the members of a set.
//!
//! A plan needs no memory of earlier plans: the members' annotations and statuses say how far a rollout
//! has come. So a restart changes nothing, and a newer revision starts again from the first wave.
//!
//! A change of the template reaches a member when the set writes the member's spec. New bytes reach
//! every member at once, so a member of a later wave holds them until its annotation
//! `freshet.dev/promoted` names them.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use freshet_api::{
    ComponentSetStatus, PROMOTED_ANNOTATION, SET_WAVE_LABEL, START_FROM_ANNOTATION, Wave,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Map, Value, json};

use crate::earlier::Earlier;
use crate::fleet::Fleet;
use crate::live::{LiveMember, NOTHING, has_all_of, source_of};
use crate::member::{Member, component};
use crate::progress::WaveProgress;
use crate::{prune, report};

/// One write to a member.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    /// Must not replace a Component that exists.
    Create(Value),
    /// A server-side apply.
    Apply(Value),
    /// A merge patch of the metadata.
    Patch(Value),
    /// The preconditions.
    Delete(Value),
}

#[derive(Debug, Default)]
pub struct Plan {
    /// By the member's name.
    pub changes: Vec<(String, Change)>,
    pub status: ComponentSetStatus,
    /// When a wave will have been healthy for long enough.
    pub wake_at: Option<Timestamp>,
}

/// The next writes for a set whose generator has given `members`.
pub fn plan(fleet: Fleet<'_>, members: &[Member]) -> Plan {
    let waves = fleet.spec.rollout.as_ref().map_or(&[][..], |it| &it.waves);
    let count = members.iter().map(|it| it.wave + 1).max().unwrap_or(0).max(waves.len());
    let (mut earlier, mut changes, mut progress) = (Earlier::default(), Vec::new(), Vec::new());
    let rest = Wave::default();
    for index in 0..count {
        let rules = waves.get(index).unwrap_or(&rest);
        let own: Vec<_> = members.iter().filter(|it| it.wave == index).collect();
        let mut wave = WavePlan::new(fleet, (index, rules), &own, &earlier);
        changes.extend(own.iter().filter_map(|it| Some((it.name.clone(), wave.change(it)?))));

        let period = rules.healthy_for.as_ref().map(|it| it.duration().unwrap_or(Duration::MAX));
        let stand = WaveProgress::of(fleet, &own, period.unwrap_or_default(), &earlier);
        own.iter().filter_map(|it| fleet.live.get(&it.name)).for_each(|it| earlier.add(it));
        earlier.unfinished = earlier.unfinished.or((!stand.lets_next_begin).then_some(index));
        progress.push(stand);
    }

    let names: BTreeSet<_> = members.iter().map(|it| &*it.name).collect();
    let is_left =
        |it: &&LiveMember| !names.contains(it.name()) && it.component.deleted_at.is_none();
    let left_over: Vec<_> = fleet.live.values().filter(is_left).collect();
    let pruning = prune::decide(fleet, members, &left_over);
    for member in &left_over {
        let change = if pruning == prune::Pruning::Delete {
            let component = &member.component;
            Some(Change::Delete(
                json!({"uid": component.uid, "resourceVersion": component.resource_version}),
            ))
        } else {
            promote_left_over(member, &earlier)
        };
        changes.extend(change.map(|it| (member.name().to_owned(), it)));
    }
    changes.retain(|(name, _)| !fleet.spec.suspend && !fleet.refused.contains_key(name));
    Plan {
        changes,
        wake_at: progress.iter().filter_map(|it| it.until).min(),
        status: report::status(fleet, progress, &left_over, &pruning),
    }
}

/// A member whose entry is gone gets new bytes after the last wave.
fn promote_left_over(member: &LiveMember, earlier: &Earlier<'_>) -> Option<Change> {
    member.component.promoted.as_ref().filter(|_| !earlier.is_in_doubt)?;
    let content = member.awaited().filter(|it| !member.has_promotion_of(*it))?;
    let annotations = json!({PROMOTED_ANNOTATION: content.promotion()});
    let patch = json!({"metadata": {"uid": member.component.uid, "annotations": annotations}});
    earlier.have_passed(member, content).then_some(Change::Patch(patch))
}

struct WavePlan<'a> {
    fleet: Fleet<'a>,
    index: usize,
    earlier: &'a Earlier<'a>,
    /// Whether the members hold new bytes until those are promoted.
    is_gated: bool,
    /// How many more members may become unavailable.
    room: usize,
    /// The members that one that joins may start from.
    ready: Vec<&'a LiveMember>,
}

impl<'a> WavePlan<'a> {
    fn new(
        fleet: Fleet<'a>,
        (index, rules): (usize, &Wave),
        members: &[&Member],
        earlier: &'a Earlier<'a>,
    ) -> Self {
        let live = || members.iter().filter_map(|it| fleet.live.get(&it.name));
        let limit = rules.max_unavailable.as_ref().map(|it| limit_of(it, members.len()));
        let unavailable = live().filter(|it| it.is_unavailable()).count();
        Self {
            fleet,
            index,
            earlier,
            is_gated: index > 0 || limit.is_some(),
            room: limit.map_or(usize::MAX, |limit| limit.saturating_sub(unavailable)),
            ready: live()
                .filter(|it| {
                    it.is_ready() && !it.is_rolled_back() && it.component.healthy_since().is_some()
                })
                .collect(),
        }
    }

    fn change(&mut self, member: &Member) -> Option<Change> {
        let wanted = member.component.as_ref().ok()?;
        match self.fleet.live.get(&member.name) {
            None => Some(Change::Create(self.newcomer(member, wanted))),
            Some(live) if live.component.deleted_at.is_some() => None,
            Some(live) => self.update(live, wanted),
        }
    }

    /// A member that joins a wave gets the template and the bytes of one that is healthy there.
    fn newcomer(&self, member: &Member, wanted: &Value) -> Value {
        let Fleet { set, shown, .. } = self.fleet;
        let as_sibling = self.ready.first().filter(|_| self.is_gated).and_then(|sibling| {
            let known = shown.templates.iter().find(|it| it.id == sibling.template())?;
            let made =
                component(set, &known.template, &member.entry, &member.name, member.wave).ok()?;
            let source = source_of(&made);
            let is_alike = |it: &&&LiveMember| it.source == source && it.template() == known.id;
            Some((made, self.ready.iter().find(is_alike).unwrap_or(sibling).name()))
        });
        let (made, sibling) = as_sibling.unzip();
        let made = made.unwrap_or_else(|| wanted.clone());
        // An earlier state of the source may lack a new folder.
        let sibling = sibling.filter(|_| self.fleet.spec.for_each.folders.is_none());
        self.whole(made, self.is_gated.then_some(NOTHING), sibling)
    }

    fn update(&mut self, live: &LiveMember, wanted: &Value) -> Option<Change> {
        let earlier = self.earlier;
        let is_outdated = !live.is_made_as(wanted);
        let awaited = live.awaited().filter(|_| self.is_gated);
        let start = self.start_of(live);
        // It has a source of its own, so its wave has never had those bytes.
        let starts_alone = start.is_some_and(|sibling| sibling.source != live.source);
        let has_passed = awaited.is_some_and(|it| starts_alone || earlier.have_passed(live, it));
        let is_promoted = awaited.is_some_and(|it| live.has_promotion_of(it));

        let takes_template = is_outdated && earlier.unfinished.is_none();
        let takes_bytes = has_passed && !is_promoted;
        let is_free = live.is_unavailable() || starts_alone || !live.is_installed() && !takes_bytes;
        let may_change = !earlier.is_in_doubt && (is_free || self.room > 0);
        if may_change && !is_free && (takes_template || takes_bytes) {
            self.room -= 1;
        }
        let promoted = match awaited {
            _ if !self.is_gated => None,
            Some(content) if takes_bytes && may_change => Some(content.promotion()),
            // An earlier wave has failed since, and the member still waits for a window or an approval.
            Some(_) if is_promoted && !has_passed => Some(NOTHING.into()),
            _ => Some(live.component.promoted.clone().unwrap_or(NOTHING.into())),
        };
        let (promoted, start) = (promoted.as_deref(), start.map(LiveMember::name));

        let has_drifted = || {
            let own = |field: &str| &wanted["metadata"][field];
            let fields = json!({"labels": own("labels"), "annotations": own("annotations")});
            !(has_all_of(&live.object["metadata"], &fields)
                && (live.is_as_written || has_all_of(&live.object["spec"], &wanted["spec"])))
        };
        if takes_template && may_change || !is_outdated && has_drifted() {
            let mut body = self.whole(wanted.clone(), promoted, start);
            body["metadata"]["uid"] = live.component.uid.clone().into();
            return Some(Change::Apply(body));
        }
        self.bookkeeping(live, promoted, start)
    }

    /// The healthy member that a new one starts from. Another takes the place of one that has failed.
    fn start_of(&self, live: &LiveMember) -> Option<&'a LiveMember> {
        let name = live.component.start_from.as_deref().filter(|_| !live.is_installed())?;
        let ready = || self.ready.iter().copied().filter(|it| it.template() == live.template());
        let named = ready().find(|it| it.name() == name);
        named.or_else(|| ready().find(|it| it.source == live.source)).or_else(|| ready().next())
    }

    fn owner_reference(&self) -> Value {
        json!({
            "apiVersion": "freshet.dev/v1alpha1",
            "kind": "ComponentSet",
            "name": self.fleet.set.name,
            "uid": self.fleet.uid,
        })
    }

    fn whole(&self, mut member: Value, promoted: Option<&str>, start: Option<&str>) -> Value {
        member["metadata"]["ownerReferences"] = json!([self.owner_reference()]);
        for (key, value) in [(PROMOTED_ANNOTATION, promoted), (START_FROM_ANNOTATION, start)] {
            if let Some(value) = value {
                member["metadata"]["annotations"][key] = value.into();
            }
        }
        member
    }

    /// What the set must write to a member whose spec stays as it is.
    fn bookkeeping(
        &self,
        live: &LiveMember,
        promoted: Option<&str>,
        start: Option<&str>,
    ) -> Option<Change> {
        let component = &live.component;
        let mut metadata = Value::Object(Map::new());
        if component.promoted.as_deref() != promoted {
            metadata["annotations"][PROMOTED_ANNOTATION] = promoted.into();
        }
        if !live.is_installed() && component.start_from.as_deref() != start {
            metadata["annotations"][START_FROM_ANNOTATION] = start.into();
        }
        let wave = (self.index + 1).to_string();
        if component.labels.get(SET_WAVE_LABEL) != Some(&wave) {
            metadata["labels"][SET_WAVE_LABEL] = wave.into();
        }
        let owners = live.object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        if !owners.clone().any(|it| it["uid"] == self.fleet.uid) {
            let others = owners.filter(|it| it["kind"] != "ComponentSet").cloned();
            metadata["ownerReferences"] = others.chain([self.owner_reference()]).collect();
        }
        (metadata != json!({})).then(|| {
            metadata["uid"] = component.uid.clone().into();
            Change::Patch(json!({"metadata": metadata}))
        })
    }
}

fn limit_of(max_unavailable: &IntOrString, members: usize) -> usize {
    let limit = match max_unavailable {
        IntOrString::Int(count) => usize::try_from(*count).ok(),
        IntOrString::String(text) => match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse::<usize>().ok().map(|it| members.saturating_mul(it) / 100)
            }
            None => text.parse().ok(),
        },
    };
    limit.unwrap_or(1).max(1)
}
