//! `cargo xtask chaos`: random work and random faults, in rounds. After each round everything is
//! healed, and the cluster must converge; then again with one replica out.
//!
//! The seed fixes what is done in which order. The timing of the processes differs in each run.

mod breaks;
mod faults;
mod verify;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Audit, AuditEntry};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;
use tokio::task::{AbortHandle, JoinSet};

use self::breaks::Break;
use self::faults::Faults;
use crate::ha_stack::{HEAD, HaStack};
use crate::{cargo, heading};

const COMPONENTS: usize = 6;
const PARTS: usize = 8;
const FAULTS_IN_A_ROUND: usize = 40;
const STEP: Duration = Duration::from_millis(100);
const STEPS_FOR_A_FAULT: usize = 5;
const TIMEOUT: Duration = Duration::from_mins(1);
const SILENCE: Duration = Duration::from_secs(6);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Each takes about half a second
    #[arg(long, default_value_t = 80)]
    faults: usize,

    /// Build a copy of Freshet with this mistake in it, and pass only if the run finds it
    #[arg(long = "break", value_name = "MISTAKE")]
    mistake: Option<Break>,

    /// A build of freshet to use, such as a release
    #[arg(long, value_name = "FILE", conflicts_with = "mistake")]
    binary: Option<PathBuf>,
}

struct Run {
    stack: HaStack,
    random: StdRng,
    faults: Faults,
    invalidations: JoinSet<()>,
    /// The latest invalidation of each Component.
    invalidating: BTreeMap<String, AbortHandle>,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let binary = match &self.binary {
            Some(path) => path.canonicalize()?,
            None => self.mistake.map_or_else(cargo::build_freshet, Break::build)?,
        };
        heading(&format!(
            "Seed {}: two of each service, Redis with Sentinel, {COMPONENTS} Components",
            self.seed
        ));
        let stack = HaStack::start(&binary, &["--lease-duration=3s"]).await?;
        let mut run = Run {
            stack,
            random: StdRng::seed_from_u64(self.seed),
            faults: Faults::default(),
            invalidations: JoinSet::new(),
            invalidating: BTreeMap::new(),
        };
        match (run.play(self.faults).await, self.mistake) {
            (Ok(()), None) => heading("Passed"),
            (Err(error), None) => {
                run.show_logs();
                return Err(error);
            }
            (Err(error), Some(mistake)) if format!("{error:#}").contains(mistake.symptom()) => {
                heading(&format!("Found, as it should be: {error:#}"));
            }
            (outcome, Some(mistake)) => anyhow::bail!("{mistake:?} was not found: {outcome:?}"),
        }
        Ok(())
    }
}

impl Run {
    async fn play(&mut self, faults: usize) -> Result<()> {
        for _ in 0..COMPONENTS {
            self.create().await?;
        }
        self.stack.converge(TIMEOUT).await?;
        for done in (0..faults).step_by(FAULTS_IN_A_ROUND) {
            let count = FAULTS_IN_A_ROUND.min(faults - done);
            for step in 0..count * STEPS_FOR_A_FAULT {
                self.faults.advance(&mut self.stack).await?;
                if step % STEPS_FOR_A_FAULT == 0 {
                    self.faults.inject(&mut self.stack, &mut self.random).await?;
                }
                self.work(step == 0).await?;
                tokio::time::sleep(STEP).await;
            }
            self.faults.heal_all(&mut self.stack).await?;
            self.verify()?;
            let took = self.stack.converge(TIMEOUT).await?;
            let fault = self.faults.disable_one(&mut self.stack, &mut self.random).await?;
            self.stack
                .live_components()
                .into_iter()
                .try_for_each(|name| self.publish(name, |_, _| {}))?;
            let again =
                self.stack.converge(TIMEOUT).await.with_context(|| format!("during {fault}"))?;
            self.faults.heal_all(&mut self.stack).await?;
            println!(
                "{:5} faults: converged {took:.1?} after the last was mended, and in {again:.1?} during {fault}",
                done + count
            );
            self.invalidations.abort_all();
        }
        self.check_silence().await?;
        let publishes: usize = self.stack.timelines.values().map(|it| it.releases.len()).sum();
        println!("faults: {}", self.faults);
        println!(
            "{publishes} publishes for {} Components; {}",
            self.stack.timelines.len(),
            self.verify()?
        );
        Ok(())
    }

    /// Half of the Components are polled each second. The others are fetched only when invalidated.
    async fn create(&mut self) -> Result<()> {
        let number = self.stack.timelines.len();
        self.stack.create(&format!("app{number}"), ["1s", "1h"][number % 2], PARTS / 2).await
    }

    async fn work(&mut self, replaces: bool) -> Result<()> {
        let Some(name) = self.stack.live_components().choose(&mut self.random).cloned() else {
            return Ok(());
        };
        let mut part = || self.random.random_range(0..PARTS).to_string();
        let (first, second, third) = (part(), part(), part());
        let path = HaStack::path_of(&format!("{name}.{first}"));
        match self.random.random_range(0..10) {
            _ if replaces => {
                self.invalidating.remove(&name).inspect(AbortHandle::abort);
                self.stack.delete(&name).await?;
                self.create().await?;
            }
            0..3 => {
                self.publish(name, |objects, number| {
                    objects.extend([(first, number), (second, number)]);
                    objects.remove(&third);
                })?;
            }
            // The object may not exist.
            3 => drop(
                self.stack
                    .kube
                    .patch(
                        &path,
                        "kubectl-edit",
                        &json!({"data": {"revision": "by hand", "added": "x"}}),
                    )
                    .await,
            ),
            4 => drop(self.stack.kube.delete(&path).await),
            5 if first == second => {
                drop(self.stack.kube.delete(&HaStack::path_of(&format!("{name}.{HEAD}"))).await);
            }
            _ => {}
        }
        while self.invalidations.try_join_next().is_some() {}
        Ok(())
    }

    fn publish(
        &mut self,
        name: String,
        change: impl FnOnce(&mut BTreeMap<String, usize>, usize),
    ) -> Result<()> {
        self.stack.publish(&name, change);
        let invalidation = self.invalidations.spawn(self.stack.invalidate(&name)?);
        self.invalidating.insert(name, invalidation).inspect(AbortHandle::abort);
        Ok(())
    }

    fn verify(&self) -> Result<verify::WriteCounts> {
        let logs =
            self.stack.fleet.audits.iter().map(Audit::entries).collect::<Result<Vec<_>>>()?;
        verify::history(&self.stack.timelines, &logs)
    }

    async fn check_silence(&self) -> Result<()> {
        // The Events of the last pass follow its status.
        tokio::time::sleep(SILENCE / 2).await;
        let audits: Vec<_> = self.stack.fleet.audits.iter().map(Audit::from_now).collect();
        tokio::time::sleep(SILENCE).await;
        for audit in audits {
            let writes: Vec<_> = audit
                .entries()?
                .into_iter()
                .filter(AuditEntry::is_write)
                .filter(|it| it.resource != "leases")
                .map(|it| it.uri)
                .collect();
            ensure!(
                writes.is_empty(),
                "it is not silent: {} writes, such as {}",
                writes.len(),
                writes[0]
            );
        }
        Ok(())
    }

    fn show_logs(&self) {
        let fleet = &self.stack.fleet;
        for member in [&fleet.caches, &fleet.fetchers, &fleet.reconcilers].into_iter().flatten() {
            eprintln!("{}", member.service.process.tail());
        }
        eprintln!("--- the last faults:\n{}", self.faults.recent());
    }
}
