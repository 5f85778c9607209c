//! One Component: why it is not ready, how fresh it is, and what to do next.

use anstyle::Style;
use anyhow::Result;
use freshet_api::{DRIFTED, FETCHED, PATCHED, PRUNED, READY, SUPPORTED, Source, UP_TO_DATE};
use freshet_reconciler::Observed;
use jiff::Timestamp;
use serde_json::json;

use super::{is_answered, readiness, revision};
use crate::output::{BAD, BOLD, GOOD, PLAIN, Page, WARY, age, short};
use crate::session::words_for;

pub fn is_remote(component: &Observed) -> bool {
    component
        .spec
        .as_ref()
        .is_ok_and(|it| it.source.inline.is_none() && it.source.config_map.is_none())
}

fn row(page: &mut Page, label: &str, style: Style, text: impl AsRef<str>) {
    page.put(BOLD, format!("{label:12}")).line(style, text);
}

/// `asked` is when the origin last confirmed a remote source.
pub fn draw(page: &mut Page, component: &Observed, asked: Option<Result<Timestamp>>) {
    let status = &component.status;
    row(page, "Component", PLAIN, component.owner().name);
    let (style, word) = readiness(component);
    let why = match status.condition(READY) {
        _ if component.is_suspended() => ": nothing is applied, repaired or pruned".into(),
        _ if !is_answered(component) => ": Freshet has not answered its present spec".into(),
        Some(ready) if ready.status != "True" && status.failures.is_empty() => {
            format!(": {}", ready.message)
        }
        Some(ready) if ready.status != "True" => ": these cannot be written".into(),
        Some(ready) if ready.observed_generation != Some(component.generation) => {
            ", but with an earlier spec".into()
        }
        _ => String::new(),
    };
    row(page, "Ready", style, word + &why);
    for it in &status.failures {
        let place =
            it.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        row(page, "", BAD, format!("{} {place}{}: {}", it.kind, it.name, it.message));
    }
    if let Some(applied) = &status.applied_revision {
        let entry = status.history.iter().find(|it| it.digest == applied.digest);
        let when = entry.map(|it| format!(", as revision {}, {} ago", it.revision, age(it.time.0)));
        row(page, "Applied", PLAIN, revision(applied) + &when.unwrap_or_default());
    }
    if let Ok(spec) = &component.spec {
        row(page, "Source", PLAIN, source(&spec.source));
    }
    draw_freshness(page, component, asked);
    for (name, label, bad) in [
        (UP_TO_DATE, "Held back", "False"),
        (DRIFTED, "Drifted", "True"),
        (PRUNED, "Deletions", "False"),
        (PATCHED, "Patches", "False"),
        (SUPPORTED, "Ignored", "False"),
    ] {
        if let Some(condition) = status.condition(name).filter(|it| it.status == bad) {
            row(page, label, WARY, &condition.message);
        }
        for object in
            status.pending_revision.iter().flat_map(|it| &it.objects).filter(|_| name == UP_TO_DATE)
        {
            row(page, "", PLAIN, object);
        }
    }
    for paused in &status.paused {
        row(
            page,
            "Paused",
            WARY,
            format!("{}, for another {}", paused.object, age(paused.until.0)),
        );
    }
    for (index, command) in advice(component).iter().enumerate() {
        row(page, if index == 0 { "Next" } else { "" }, PLAIN, command);
    }
}

fn draw_freshness(page: &mut Page, component: &Observed, asked: Option<Result<Timestamp>>) {
    let status = &component.status;
    let confirmed = match asked {
        Some(Ok(time)) => format!("the origin last confirmed it {} ago", age(time)),
        Some(Err(error)) => format!("how lately is not known: {error}"),
        None => "it is watched".into(),
    };
    match (status.condition(FETCHED), &status.available_revision) {
        (Some(fetched), _) if fetched.status != "True" => {
            row(
                page,
                "Fresh",
                BAD,
                format!("no, for {}: {}", age(fetched.last_transition_time.0), fetched.message),
            );
        }
        (Some(_), Some(has))
            if status.applied_revision.as_ref().is_some_and(|it| it.digest == has.digest) =>
        {
            row(page, "Fresh", GOOD, format!("the source has what is applied; {confirmed}"));
        }
        (Some(_), Some(has)) => {
            row(page, "Fresh", WARY, format!("no: the source has {}; {confirmed}", revision(has)));
        }
        _ => {}
    }
}

/// Its kind and its fields, less a query, which may be a credential.
fn source(source: &Source) -> String {
    let (all, keys) = (
        json!(source),
        ["url", "repository", "project", "package", "chart", "name", "version", "ref", "semver"],
    );
    let kinds = ["http", "github", "gitlab", "oci", "git", "helm", "configMap"];
    let Some(kind) = kinds.into_iter().find(|kind| all[kind].is_object()) else {
        return "inline".into();
    };
    let words = keys.iter().filter_map(|key| all[kind][key].as_str()?.split('?').next());
    let every = if kind == "configMap" {
        String::new()
    } else {
        format!(", asked every {}", source.interval.0)
    };
    let words: Vec<_> =
        Some(kind).filter(|kind| *kind != "http").into_iter().chain(words).collect();
    format!("{}{every}", words.join(" "))
}

fn advice(component: &Observed) -> Vec<String> {
    let (status, words) = (&component.status, words_for(component));
    let reason = |name| status.condition(name).map_or("", |it| it.reason.as_str());
    let mut commands = Vec::new();
    if component.is_suspended() {
        return vec![format!("freshet resume {words}")];
    } else if !is_answered(component) || reason(FETCHED).ends_with("Unavailable") {
        return vec!["freshet check".into()];
    }
    if let Some(pending) = &status.pending_revision {
        commands.push(format!("freshet diff {words}"));
        commands.extend(
            component
                .revisions()
                .pin
                .is_none()
                .then(|| format!("freshet approve {words} {}", short(&pending.digest))),
        );
    }
    commands.extend(
        status
            .held_prune
            .as_ref()
            .map(|held| format!("freshet approve {words} --prune {}", held.id)),
    );
    if matches!(reason(READY), "Progressing" | "Timeout" | "Unhealthy") {
        commands.push(format!("freshet tree {words}"));
    }
    if status
        .failures
        .iter()
        .any(|it| it.reason == "Forbidden" && it.message.contains("system:serviceaccount:"))
    {
        commands.push(
            "give that account the rights, or name another in spec.serviceAccountName".into(),
        );
    }
    let has_earlier = status.history.iter().skip(1).any(|it| it.outcome == "Applied");
    if has_earlier && matches!(reason(READY), "ApplyFailed" | "Timeout" | "Unhealthy") {
        commands.push(format!("freshet rollback {words}"));
    }
    commands
}
