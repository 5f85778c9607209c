//! `freshet check`: what is wrong with an installation, and what an uninstall has left.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use freshet_api::{CRD_NAME, FETCHED, READY};
use freshet_apply::{Owner, Resource};
use freshet_reconciler::{
    Observed, discard_record, has_finalizer, record_namespaces, set_finalizer, survey_records,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{self, BAD, FAINT, GOOD, PLAIN, WARY};
use crate::session::{self, Session, explain, words_for};
use crate::stack::{self, is_ready, part_of, text};
use crate::{ready, status};

#[derive(clap::Args)]
pub struct Args {
    /// Take Freshet's finalizer off Components, and delete the records of those that are gone. It is
    /// refused while a reconciler runs, and deletes no managed object
    #[arg(long)]
    release: bool,

    #[command(flatten)]
    session: session::Args,

    #[command(flatten)]
    output: output::Args,

    #[command(flatten)]
    stack: stack::Args,
}

#[derive(Serialize)]
struct Finding {
    /// ok, warning or problem.
    level: &'static str,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    advice: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, level: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.0.push(Finding { level, message: message.into(), advice: advice.into() });
    }

    fn ok(&mut self, message: impl Into<String>) {
        self.add("ok", message, "");
    }
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (session, mut found) = (self.session.open().await?, Findings::default());
        let crd = session
            .cluster
            .client()
            .get::<Value>(&Resource::CRDS.object(None, CRD_NAME))
            .await
            .map_err(explain)?;
        check_crd(crd.as_ref(), &mut found);
        let is_running = self.check_stack(&session, &mut found).await?;
        if self.release {
            ensure!(
                !is_running,
                "Freshet runs, and sees to its finalizers and records itself; --release is for after an uninstall"
            );
            found = Findings::default();
            release(&session, crd.is_some(), &mut found).await?;
        } else {
            let components = components(&session, crd.is_some()).await?;
            check_components(&components, is_running, &mut found);
            match orphans(&session, &components).await {
                Ok(left) if left.is_empty() => {}
                Ok(left) => found.add(
                    "warning",
                    format!("records of Components that are gone: {}", left.len()),
                    if is_running { "" } else { RELEASE },
                ),
                Err(error) => found.add("warning", format!("cannot look for records: {error}"), ""),
            }
        }
        self.output.show(&json!(found.0), |page| {
            for Finding { level, message, advice } in &found.0 {
                let style = [("ok", GOOD), ("warning", WARY)]
                    .iter()
                    .find(|it| it.0 == *level)
                    .map_or(BAD, |it| it.1);
                page.put(style, format!("{level:9}")).line(PLAIN, message);
                if !advice.is_empty() {
                    page.line(FAINT, format!("{:9}{advice}", ""));
                }
            }
        })?;
        let problems = found.0.iter().filter(|it| it.level == "problem").count();
        ensure!(problems == 0, "problems found: {problems}");
        Ok(())
    }

    /// Whether a reconciler may be running.
    async fn check_stack(&self, session: &Session, found: &mut Findings) -> Result<bool> {
        let mut pods = self.stack.pods(session).await?;
        pods.retain(|pod| pod["status"]["phase"] != "Succeeded" && part_of(pod) != "test");
        for pod in pods.iter().filter(|pod| !is_ready(pod)) {
            let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
            let why = [
                text(pod, "/status/containerStatuses/0/state/waiting/reason"),
                text(pod, "/status/phase"),
            ]
            .join(" ");
            found.add(
                "problem",
                format!("pod {name} is not ready: {}", why.trim()),
                format!("kubectl -n {namespace} describe pod {name}"),
            );
        }
        let absent: Vec<_> = ["cache", "fetcher", "reconciler"]
            .into_iter()
            .filter(|part| pods.iter().all(|pod| part_of(pod) != *part))
            .collect();
        if let Some(pod) = pods.first() {
            let namespace = text(pod, "/metadata/namespace");
            for part in &absent {
                found.add(
                    "problem",
                    format!("{namespace} has no pod of the {part}"),
                    format!("kubectl -n {namespace} describe deployments"),
                );
            }
            if absent.is_empty() && pods.iter().all(is_ready) {
                found.ok(format!("the {} pods in {namespace} are ready", pods.len()));
            }
        }
        let mut is_there = false;
        let ask = async {
            let link = self.stack.link(Some(session)).await?;
            let answer = ready::ask_stack(&link).await;
            is_there = answer.is_ok() || link.is_answered().await;
            answer.map(|()| link.place)
        };
        let answer = ask.await;
        match &answer {
            Ok(place) => found
                .ok(format!("the cache, its store, a fetcher and a reconciler answer, at {place}")),
            Err(error) => found.add(
                "problem",
                format!("{error:#}"),
                if pods.is_empty() {
                    "install the chart, or start freshet run"
                } else {
                    "see the logs of its pods"
                },
            ),
        }
        Ok(is_there || !absent.contains(&"reconciler"))
    }
}

const RELEASE: &str = "if Freshet is uninstalled for good: freshet check --release";

fn check_crd(crd: Option<&Value>, found: &mut Findings) {
    let install = "upgrade the chart, or: freshet crds | kubectl apply --server-side -f -";
    let fields = |crd: &Value| {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        let of = |part: &'static str| {
            schema[part]["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(move |(key, _)| format!("{part}.{key}"))
        };
        of("spec").chain(of("status")).collect::<BTreeSet<_>>()
    };
    let Some(crd) = crd else {
        return found.add("problem", format!("the CRD {CRD_NAME} is not installed"), install);
    };
    let lacking: Vec<_> = fields(&freshet_api::crd()).difference(&fields(crd)).cloned().collect();
    if crd["metadata"]["deletionTimestamp"].is_string() {
        found.add("problem", "the CRD is being deleted, and waits for its Components", RELEASE);
    } else if lacking.is_empty() {
        found.ok("the CRD is installed");
    } else {
        found.add(
            "problem",
            format!("the CRD is older than this command: it lacks {}", lacking.join(", ")),
            install,
        );
    }
}

async fn components(session: &Session, has_crd: bool) -> Result<Vec<Observed>> {
    Ok(if has_crd { session.list(None).await? } else { Vec::new() }
        .iter()
        .map(Observed::new)
        .collect())
}

fn check_components(components: &[Observed], is_running: bool, found: &mut Findings) {
    let before = found.0.len();
    for component in components {
        let (name, look) =
            (component.owner().name, format!("freshet status {}", words_for(component)));
        let is_well = [FETCHED, READY]
            .iter()
            .all(|it| component.status.condition(it).is_some_and(|it| it.status == "True"));
        if has_finalizer(component) && !is_running {
            let (level, state) = if component.deleted_at.is_some() {
                ("problem", "cannot finish being")
            } else {
                ("warning", "could not be")
            };
            found.add(
                level,
                format!("{name} {state} deleted: nothing acts on its finalizer"),
                RELEASE,
            );
        } else if !status::is_answered(component) && component.deleted_at.is_none() {
            let advice = if is_running {
                "if that lasts, see the reconciler's --selector and its log"
            } else {
                ""
            };
            found.add("warning", format!("no reconciler has answered {name}"), advice);
        } else if !is_well || component.is_suspended() {
            found.add(
                "warning",
                format!("{name}: {}", component.status.summary.as_deref().unwrap_or_default()),
                look,
            );
        }
    }
    if found.0.len() == before && is_running {
        found.ok(format!("Components that are ready: all {}", components.len()));
    }
}

/// Records whose Component is gone, each with its namespace.
async fn orphans(session: &Session, components: &[Observed]) -> Result<Vec<(String, Owner)>> {
    let (client, mut left) = (session.cluster.client(), Vec::new());
    for namespace in record_namespaces(client).await? {
        let owners = survey_records(client, &namespace, None).await?.into_keys();
        left.extend(
            owners
                .filter(|owner| components.iter().all(|it| it.uid != owner.uid))
                .map(|owner| (namespace.clone(), owner)),
        );
    }
    Ok(left)
}

async fn release(session: &Session, has_crd: bool, found: &mut Findings) -> Result<()> {
    let (client, mut components) = (session.cluster.client(), components(session, has_crd).await?);
    for component in components.iter().filter(|it| has_finalizer(it)) {
        let name = component.owner().name;
        set_finalizer(client, component, false)
            .await
            .with_context(|| format!("cannot release {name}"))?;
        found.ok(format!("took the finalizer off {name}; its objects stay"));
    }
    components.retain(|it| it.deleted_at.is_none());
    for (namespace, owner) in orphans(session, &components).await? {
        discard_record(client, &namespace, &owner).await?;
        found.ok(format!("deleted the record of {}, which is gone", owner.name));
    }
    if found.0.is_empty() {
        found.ok("nothing is left to release");
    }
    Ok(())
}
