//! ComponentSets by wave: one set in detail, or a table of sets.

use anstyle::Style;
use freshet_ops::status::{Readiness, SetReport, StatusReport, WaveReport};

use super::cells;
use super::detail::{row, rows};
use crate::output::{BAD, BOLD, Cell, GOOD, PLAIN, Page, WARNING, moment};

/// How many names fit in a cell of the table.
const MAX_NAMES: usize = 3;
const NOT_ANSWERED: &str = "not reconciled yet";

/// Writes one set, with every member.
pub fn write_report(page: &mut Page, set: &SetReport) {
    row(page, "Set", PLAIN, format!("{}/{}", set.namespace, set.name));
    let (style, word) = cells::readiness(&set.readiness);
    let text = match &set.readiness {
        Readiness::Suspended => format!("{word}: no member is created, changed or deleted"),
        Readiness::NotAnswered => {
            format!("{word}: Freshet has not reconciled the current spec yet")
        }
        Readiness::NotReady(message) => format!("{word}: {message}"),
        _ => word,
    };
    row(page, "Ready", style, text);
    rows(page, "Reason", PLAIN, set.reason.iter());
    for wave in &set.waves {
        write_wave(page, wave);
    }
    let has_more = !set.left_over.is_empty() || !set.next_steps.is_empty();
    if has_more && !set.waves.is_empty() {
        page.line(PLAIN, "");
    }
    rows(page, "Left over", WARNING, set.left_over.iter());
    rows(page, "Deletions", WARNING, held_deletions(set).iter());
    rows(page, "Next", PLAIN, set.next_steps.iter());
}

fn write_wave(page: &mut Page, wave: &WaveReport) {
    let WaveReport { number, state, total, updated, ready, .. } = wave;
    page.line(PLAIN, "");
    page.push(BOLD, format!("{:12}", format!("Wave {number}"))).push(style_of(wave), state);
    page.line(PLAIN, format!(": {updated} of {total} updated, {ready} ready"));
    rows(page, "", PLAIN, wave.message.iter());
    rows(page, "", PLAIN, wave.until.iter().map(|until| format!("until {}", moment(until.0))));
    if wave.members.is_empty() {
        return;
    }
    let indent = " ".repeat(12);
    let cells = |member: &StatusReport| {
        vec![
            (PLAIN, format!("{indent}{}", member.name.name)),
            cells::readiness(&member.readiness),
            (PLAIN, member.applied.as_ref().map_or("-".into(), cells::revision)),
            (PLAIN, member.summary.clone().unwrap_or(NOT_ANSWERED.into())),
        ]
    };
    page.columns(wave.members.iter().map(cells));
}

/// Writes a row for each set, and below it a row for each of its waves.
pub fn write_table(page: &mut Page, sets: &[SetReport], has_namespaces: bool) {
    let mut all = Vec::new();
    for set in sets {
        let mut add =
            |wave: &str, state: Cell, counts: [String; 2], names: String, status: &str| {
                let namespace = has_namespaces.then(|| (PLAIN, set.namespace.clone()));
                let before = [set.name.clone(), wave.into()].map(|text| (PLAIN, text));
                let after =
                    counts.into_iter().chain([names, status.into()]).map(|text| (PLAIN, text));
                all.push(namespace.into_iter().chain(before).chain([state]).chain(after).collect());
            };
        let state = match (&set.readiness, &set.reason) {
            (Readiness::Ready, _) => (GOOD, "Ready".into()),
            (Readiness::NotReady(_), Some(reason)) => (WARNING, reason.clone()),
            (other, _) => cells::readiness(other),
        };
        let summary = set.summary.as_deref().unwrap_or(NOT_ANSWERED);
        add("all", state, counts(&set.waves), "-".into(), summary);
        for wave in &set.waves {
            let names = some_of(wave.members.iter().map(|member| &*member.name.name).collect());
            let (number, state) = (wave.number.to_string(), (style_of(wave), wave.state.clone()));
            let message = wave.message.as_deref().unwrap_or("-");
            add(&number, state, counts(std::slice::from_ref(wave)), names, message);
        }
        if !set.left_over.is_empty() || set.held_prune.is_some() {
            let names = some_of(set.left_over.iter().map(String::as_str).collect());
            let status = held_deletions(set).unwrap_or("their entries are gone".into());
            add("-", (WARNING, "LeftOver".into()), ["-".into(), "-".into()], names, &status);
        }
    }
    let namespace = if has_namespaces { "NAMESPACE " } else { "" };
    page.table(&format!("{namespace}SET WAVE STATE UPDATED READY MEMBERS STATUS"), all);
}

/// How many members are updated, and how many are ready.
fn counts(waves: &[WaveReport]) -> [String; 2] {
    let sum = |count: fn(&WaveReport) -> usize| waves.iter().map(count).sum::<usize>();
    [sum(|it| it.updated), sum(|it| it.ready)].map(|part| format!("{part}/{}", sum(|it| it.total)))
}

fn some_of(mut names: Vec<&str>) -> String {
    let more = names.len().saturating_sub(MAX_NAMES);
    names.truncate(MAX_NAMES);
    match more {
        _ if names.is_empty() => "-".into(),
        0 => names.join(","),
        _ => format!("{},+{more}", names.join(",")),
    }
}

fn held_deletions(set: &SetReport) -> Option<String> {
    let count = set.held_prune.as_ref()?.objects;
    let noun = if count == 1 { "member" } else { "members" };
    Some(format!("the deletion of {count} {noun} awaits approval"))
}

fn style_of(wave: &WaveReport) -> Style {
    if wave.has_failed() {
        BAD
    } else if wave.is_done() {
        GOOD
    } else {
        WARNING
    }
}
