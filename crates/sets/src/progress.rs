//! How far one wave has come.

use std::time::Duration;

use freshet_api::WaveStatus;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::live::LiveMember;
use crate::member::Member;
use crate::plan::Fleet;

pub(crate) const FAILED: &str = "Failed";
pub(crate) const DONE: &str = "Done";
const MAX_MESSAGE_CHARS: usize = 1024;

pub(crate) struct WaveProgress {
    pub status: WaveStatus,
    /// Whether every member has been healthy on the present template for long enough. It says nothing
    /// of which bytes they have.
    pub lets_next_begin: bool,
    /// When time alone makes that true.
    pub until: Option<Timestamp>,
}

impl WaveProgress {
    /// `unfinished` is the earlier wave that holds this one up.
    pub fn of(
        fleet: Fleet<'_>,
        members: &[&Member],
        healthy_for: Duration,
        unfinished: Option<usize>,
    ) -> Self {
        let live = |member: &Member| fleet.live.get(&member.name);
        let as_wanted = |member: &Member| {
            live(member)
                .filter(|it| member.component.as_ref().is_ok_and(|made| it.is_made_as(made)))
        };
        let is_updated = |it: &LiveMember| it.is_up_to_date();
        let is_done = |it: &LiveMember| it.is_ready() && it.component.healthy_since().is_some();
        let failure_of = |member: &&Member| match &member.component {
            Err(error) => Some(error.0.clone()),
            Ok(_) => {
                let refusal = fleet.refused.get(&member.name).map(String::as_str);
                Some(format!("{}: {}", member.name, refusal.or_else(|| live(member)?.failure())?))
            }
        };
        let mut failures = members.iter().filter_map(failure_of);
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
        let (state, message) = match (failure, changing.or_else(|| behind().next()), unfinished) {
            (Some(failure), ..) => (FAILED, Some(failure)),
            (None, Some(_), Some(wave)) if changing.is_none() => {
                ("Waiting", Some(format!("waiting for wave {}", wave + 1)))
            }
            (None, Some(member), _) => {
                let summary = live(member).and_then(|it| it.component.status.summary.as_deref());
                let summary = summary.unwrap_or("it has no status yet");
                ("Progressing", Some(format!("{}: {summary}", member.name)))
            }
            (None, None, _) => match until {
                Some(until) => ("Verifying", Some(format!("it must stay healthy until {until}"))),
                None => (DONE, None),
            },
        };
        let status = WaveStatus {
            state: state.into(),
            members: members.len(),
            updated: members.iter().filter(|it| as_wanted(it).is_some_and(is_updated)).count(),
            ready: members.iter().filter(|it| live(it).is_some_and(LiveMember::is_ready)).count(),
            message: message.map(|it| it.chars().take(MAX_MESSAGE_CHARS).collect()),
            until: until.filter(|_| state == "Verifying").map(Time),
        };
        Self { status, lets_next_begin: times.is_some() && until.is_none(), until }
    }
}

fn with_others(first: &str, others: usize) -> String {
    let first: String = first.chars().take(MAX_MESSAGE_CHARS - 100).collect();
    match others {
        0 => first,
        _ => format!("{first}; and {others} more"),
    }
}
