//! How far one wave has come.

use std::time::Duration;

use freshet_api::WaveStatus;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::earlier::Earlier;
use crate::fleet::Fleet;
use crate::live::LiveMember;
use crate::member::Member;

pub(crate) const FAILED: &str = "Failed";
pub(crate) const VERIFYING: &str = "Verifying";
pub(crate) const DONE: &str = "Done";
const MAX_MESSAGE_CHARS: usize = 1024;

pub(crate) struct WaveProgress {
    pub status: WaveStatus,
    /// Whether the set cannot make or write a member.
    pub has_refusal: bool,
    /// Whether every member has been healthy on the present template for long enough. It says nothing
    /// of which bytes they have.
    pub lets_next_begin: bool,
    /// When time alone makes that true.
    pub until: Option<Timestamp>,
}

impl WaveProgress {
    pub fn of(
        fleet: Fleet<'_>,
        members: &[&Member],
        healthy_for: Duration,
        earlier: &Earlier<'_>,
    ) -> Self {
        let live = |member: &Member| fleet.live.get(&member.name);
        let as_wanted = |member: &Member| {
            live(member)
                .filter(|it| member.component.as_ref().is_ok_and(|made| it.is_made_as(made)))
        };
        let is_updated = |it: &LiveMember| it.is_up_to_date();
        let is_done = |it: &LiveMember| it.is_ready() && it.component.healthy_since().is_some();
        let refusal_of = |member: &&Member| match &member.component {
            Err(error) => Some(error.0.clone()),
            Ok(_) => fleet.refused.get(&member.name).map(|why| format!("{}: {why}", member.name)),
        };
        let failure_of = |member: &&Member| {
            let why = live(member)?.failure().filter(|_| refusal_of(member).is_none())?;
            Some(format!("{}: {why}", member.name))
        };
        let mut refusals = members.iter().filter_map(refusal_of).peekable();
        let has_refusal = refusals.peek().is_some();
        let mut failures = refusals.chain(members.iter().filter_map(failure_of));
        let failure = failures.next().map(|first| with_others(&first, failures.count()));

        let earns_at = |member: &&Member| {
            as_wanted(member).filter(|it| it.is_ready())?.component.earns_at(healthy_for)
        };
        let times: Option<Vec<_>> = members.iter().map(earns_at).collect();
        let times = times.filter(|_| failure.is_none());
        // With no wait, the clock of a member's reconciler does not matter.
        let until = times.iter().flatten().copied().max();
        let until = until.filter(|it| !healthy_for.is_zero() && *it > fleet.now);

        let behind = || {
            members
                .iter()
                .filter(|it| !as_wanted(it).is_some_and(|it| is_updated(it) && is_done(it)))
        };
        let is_changing = |it: &&&Member| live(it).is_none_or(LiveMember::is_unavailable);
        let changing = behind().find(is_changing);
        let wait =
            earlier.unfinished.map(|wave| format!("waiting for wave {}", wave + 1)).or_else(|| {
                let first = live(behind().next()?)?;
                let other = earlier.with_other_content(first, first.awaited()?)?;
                let is_pinned = fleet.live.get(other)?.component.revisions().pin.is_some();
                let why = if is_pinned { "is pinned to" } else { "runs" };
                Some(format!("waiting for {other} of an earlier wave, which {why} other content"))
            });
        let (state, message) = match (failure, changing.or_else(|| behind().next()), wait) {
            (Some(failure), ..) => (FAILED, Some(failure)),
            (None, Some(_), Some(wait)) if changing.is_none() => ("Waiting", Some(wait)),
            (None, Some(member), _) => {
                let summary = live(member).and_then(|it| it.component.status.summary.as_deref());
                let summary = summary.unwrap_or("it has no status yet");
                ("Progressing", Some(format!("{}: {summary}", member.name)))
            }
            (None, None, _) => match until {
                Some(until) => (VERIFYING, Some(format!("it must stay healthy until {until}"))),
                None => (DONE, members.is_empty().then(|| "no entry is in this wave".into())),
            },
        };
        let status = WaveStatus {
            state: state.into(),
            members: members.len(),
            updated: members.iter().filter(|it| as_wanted(it).is_some_and(is_updated)).count(),
            ready: members.iter().filter(|it| live(it).is_some_and(LiveMember::is_ready)).count(),
            message: message.map(|it| it.chars().take(MAX_MESSAGE_CHARS).collect()),
            until: until.filter(|_| state == VERIFYING).map(Time),
        };
        Self { status, has_refusal, lets_next_begin: times.is_some() && until.is_none(), until }
    }
}

fn with_others(first: &str, others: usize) -> String {
    let first: String = first.chars().take(MAX_MESSAGE_CHARS - 100).collect();
    match others {
        0 => first,
        _ => format!("{first}; and {others} more"),
    }
}
