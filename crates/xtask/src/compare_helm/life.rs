//! The life of a chart, step by step, with both tools at once.
//!
//! A chart with optional values lives twice. One life turns the optional parts on in its change of
//! values, and the other life begins with them and turns them off.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use freshet_testbed::{Audit, AuditEntry};
use tokio::try_join;

use super::charts::Chart;
use super::cluster::Cluster;
use super::compare::{self, Both};
use super::freshet::{self, Freshet};
use super::generated::Generated;
use super::helm::{Helm, Outcome, Package};
use super::kept::Kept;
use super::object::{Event, Snapshot, text_of};
use super::report::{Findings, Report};

/// How long a failure of Freshet must last if Helm has failed too, and if Helm has succeeded.
const SHORT_PATIENCE: Duration = Duration::from_millis(300);
const LONG_PATIENCE: Duration = Duration::from_secs(10);
/// The least time for which Freshet is left at rest after a step.
const REST: Duration = Duration::from_millis(150);
const SHOWN_WRITES: usize = 10;
const SHOWN_CHARACTERS: usize = 500;

/// A cluster for Helm, and a cluster with Freshet.
pub struct Pair {
    freshet: Freshet,
    clusters: Both<Cluster>,
}

/// The comparison of one chart.
struct Run<'a> {
    pair: &'a mut Pair,
    chart: &'a Chart,
    report: &'a mut Report,
    helm: Helm,
    packages: &'a [Package; 2],
    generated: Generated,
    /// The sets of values for which `generated` is known.
    rendered: BTreeSet<Vec<PathBuf>>,
    /// The clusters after each step of the present life.
    history: Vec<Both<Snapshot>>,
}

/// What follows a step.
#[derive(PartialEq)]
enum Next {
    GoOn,
    /// The clusters can no longer be compared.
    Stop,
    /// Begin the life again, with Helm's client-side apply.
    Repeat,
}

impl Pair {
    pub async fn start(binary: &Path) -> Result<Self> {
        let clusters: Both<_> = try_join!(Cluster::start(), Cluster::start())?.into();
        Ok(Self { freshet: Freshet::start(binary, &clusters[1]).await?, clusters })
    }

    pub async fn reset(&mut self) -> Result<()> {
        try_join!(self.clusters[0].reset(), self.freshet.reset(&self.clusters[1])).map(drop)
    }

    /// Leaves the clusters to be reset.
    pub async fn compare(&mut self, chart: &Chart, report: &mut Report) -> Result<()> {
        let helm = Helm::new(&self.clusters[0])?;
        let (packages, change) = helm.package(chart).await?;
        let mut run = Run {
            pair: self,
            chart,
            report,
            helm,
            packages: &packages,
            generated: Generated::default(),
            rendered: BTreeSet::new(),
            history: Vec::new(),
        };
        let defaults = &chart.required[..];
        if chart.optional.is_empty() {
            return run.live("defaults", defaults, &[defaults, &[change]].concat()).await;
        }
        let optional = [defaults, &chart.optional].concat();
        run.live("defaults, then optional", defaults, &optional).await?;
        run.pair.reset().await?;
        run.live("optional, then defaults", &optional, defaults).await
    }

    async fn snapshot(&self) -> Result<Both<Snapshot>> {
        Ok(try_join!(self.clusters[0].snapshot(), self.clusters[1].snapshot())?.into())
    }
}

impl Run<'_> {
    async fn live(&mut self, life: &str, first: &[PathBuf], second: &[PathBuf]) -> Result<()> {
        while self.steps(life, first, second).await? == Next::Repeat {
            self.helm.server_side = false;
            self.pair.reset().await?;
        }
        Ok(())
    }

    async fn steps(&mut self, life: &str, first: &[PathBuf], second: &[PathBuf]) -> Result<Next> {
        let [old, new] = self.packages;
        self.history.clear();
        self.helm.forget_cluster()?;
        self.pair.freshet.begin_life(self.packages)?;
        let [for_helm, for_freshet] = &self.pair.clusters;
        try_join!(for_helm.create(&self.chart.cluster), for_freshet.create(&self.chart.cluster))?;
        self.pair.snapshot().await?;

        for (step, package, values) in
            [("install", old, first), ("values", old, second), ("version", new, second)]
        {
            let next = self.upgrade(&format!("[{life}] {step}"), package, values).await?;
            if next != Next::GoOn {
                return Ok(next);
            }
        }

        let step = format!("[{life}] restart");
        let writes = self.pair.freshet.restart().await?;
        self.report_writes(&step, "Freshet wrote", &writes);
        self.compare(&step, second).await?;

        let step = format!("[{life}] delete");
        let outcomes = try_join!(self.helm.uninstall(new), self.pair.freshet.delete())?;
        let next = self.judge(&step, outcomes.into());
        if next == Next::GoOn {
            self.compare(&step, second).await?;
        }
        Ok(next)
    }

    async fn upgrade(&mut self, step: &str, package: &Package, values: &[PathBuf]) -> Result<Next> {
        let during = self.pair.freshet.audit();
        self.pair.freshet.declare(package, values).await?;
        let freshet = &self.pair.freshet;
        let settle = async |patience| {
            let outcome = freshet.settle(patience).await?;
            let at_rest = freshet.audit();
            tokio::time::sleep(REST).await;
            anyhow::Ok((outcome, at_rest))
        };
        let (by_helm, (mut by_freshet, mut at_rest)) =
            try_join!(self.helm.upgrade(package, values), settle(SHORT_PATIENCE))?;
        if by_helm.is_ok() && by_freshet.is_err() {
            (by_freshet, at_rest) = settle(LONG_PATIENCE).await?;
        }
        let is_applied = by_freshet.is_ok();
        let next = self.judge(step, [by_helm, by_freshet]);
        if next != Next::GoOn {
            return Ok(next);
        }
        self.compare(step, values).await?;
        self.check_crds(step, &during)?;
        if is_applied {
            let mut writes = freshet::writes(&at_rest)?;
            writes.retain(|write| !freshet::is_bookkeeping(write));
            self.report_writes(step, "Freshet wrote at rest", &writes);
        }
        let revisions = self.pair.freshet.new_revisions().await?;
        if revisions > 1 {
            self.differ(step, format!("Freshet began {revisions} revisions for one change"));
        }
        Ok(next)
    }

    fn judge(&mut self, step: &str, outcomes: Both<Outcome>) -> Next {
        let cut = |text: &str| text.chars().take(SHOWN_CHARACTERS).collect::<String>();
        let kept = outcomes[0].as_ref().err().and_then(|error| Kept::explaining(error));
        match (outcomes, kept) {
            ([Ok(()), Ok(())], _) => return Next::GoOn,
            (_, Some(kept @ Kept::GenerateNameWorks)) if self.helm.server_side => {
                self.keep(step, kept);
                return Next::Repeat;
            }
            ([Err(_), Ok(())], Some(kept @ Kept::UpgradesCreateCrds)) => self.keep(step, kept),
            // What a failed hook leaves behind is defined, and so is the next upgrade.
            ([Err(helm), Err(freshet)], _)
                if helm.contains("hooks failed") && freshet.starts_with("HookFailed") =>
            {
                return Next::GoOn;
            }
            ([Err(helm), Err(freshet)], _) => self.report.refusals.push(format!(
                "{step}: both refuse it\nHelm:    {}\nFreshet: {}",
                cut(&helm),
                cut(&freshet)
            )),
            ([Err(error), _], _) => self.differ(step, format!("only Helm fails: {}", cut(&error))),
            ([_, Err(error)], _) => {
                self.differ(step, format!("only Freshet fails: {}", cut(&error)));
            }
        }
        Next::Stop
    }

    async fn compare(&mut self, step: &str, values: &[PathBuf]) -> Result<()> {
        let now = self.pair.snapshot().await?;
        let mut findings = compare::step(&now, &self.history, &self.generated);
        // Most charts generate nothing, and need no render of ours.
        if !findings.differences.is_empty() && self.rendered.insert(values.into()) {
            let version = self.pair.clusters[0].kube.get("/version").await?;
            let version = ["major", "minor"].map(|part| text_of(&version[part])).join(".") + ".0";
            let apis = apis_of(&now[0]);
            let [first, second] =
                self.helm.render_twice(&self.packages[0], values, &version, &apis).await?;
            self.generated.learn(&first, &second);
            findings = compare::step(&now, &self.history, &self.generated);
        }
        self.report.add(step, findings);
        self.report.steps += 1;
        self.report.most_objects = self.report.most_objects.max(now[0].objects.len());
        self.report.hooks +=
            now[0].events.iter().filter(|event| matches!(event, Event::HookCreated(_))).count();
        self.history.push(now);
        Ok(())
    }

    /// A write of a CRD that changes nothing still makes the API server check all its schemas.
    fn check_crds(&mut self, step: &str, during: &Audit) -> Result<()> {
        let [.., [_, before], [_, after]] = &self.history[..] else { return Ok(()) };
        let mut writes = freshet::writes(during)?;
        writes.retain(|write| {
            let [before, after] = [before, after].map(|snapshot| {
                let mut crds = snapshot.objects.iter().filter(|it| it.id.is_crd() && !it.is_hook);
                crds.find(|crd| crd.id.name == write.name).map(|crd| &crd.body)
            });
            write.resource == "customresourcedefinitions" && before.is_some() && before == after
        });
        self.report_writes(step, "Freshet wrote CRDs that did not change", &writes);
        Ok(())
    }

    fn report_writes(&mut self, step: &str, what: &str, writes: &[AuditEntry]) {
        if !writes.is_empty() {
            let describe = |it: &AuditEntry| format!("{} {}/{}", it.verb, it.resource, it.name);
            let shown: Vec<_> = writes.iter().take(SHOWN_WRITES).map(describe).collect();
            self.differ(step, format!("{what}, {} in all: {}", writes.len(), shown.join(", ")));
        }
    }

    fn differ(&mut self, step: &str, text: String) {
        self.report.add(step, Findings { differences: vec![text], ..Findings::default() });
    }

    fn keep(&mut self, step: &str, kept: Kept) {
        self.report.add(step, Findings { kept: [kept].into(), ..Findings::default() });
    }
}

/// The APIs of a cluster's CRDs, as `.Capabilities` names them.
fn apis_of(snapshot: &Snapshot) -> Vec<String> {
    let mut apis = Vec::new();
    for crd in snapshot.objects.iter().filter(|object| object.id.is_crd()) {
        let spec = &crd.body["spec"];
        for version in spec["versions"].as_array().into_iter().flatten() {
            let api = format!("{}/{}", text_of(&spec["group"]), text_of(&version["name"]));
            apis.extend([format!("{api}/{}", text_of(&spec["names"]["kind"])), api]);
        }
    }
    apis
}
