//! `cargo xtask chaos`: random work and random faults, in rounds. After each round everything is
//! healed, and the cluster must converge; then again with one replica out. After each round and each
//! restore, the reconcilers must fall silent.
//!
//! The seed fixes what is done in which order. The timing of the processes differs in each run.

mod breaks;
mod faults;
mod kinds;
mod refusal;
mod restore;
mod silence;
mod verify;
mod work;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use freshet_testbed::Audit;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use self::breaks::Break;
use self::faults::Faults;
use self::kinds::FaultKind;
use self::restore::Saved;
use self::work::Work;
use crate::ha_stack::HaStack;
use crate::{cargo, heading};

const FAULTS_IN_A_ROUND: usize = 40;
const STEP: Duration = Duration::from_millis(100);
const STEPS_FOR_A_FAULT: usize = 5;
/// The most faults between a backup and its restore.
const OLDEST_BACKUP: usize = 12;
const TIMEOUT: Duration = Duration::from_mins(1);
const SILENCE_AFTER_A_ROUND: Duration = Duration::from_secs(6);
const SILENCE_AFTER_A_RESTORE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Each takes a little over a second, on average. Every kind is used, if there are enough
    #[arg(long, default_value_t = 80)]
    faults: usize,

    /// Use only these kinds of fault, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    kinds: Vec<FaultKind>,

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
    work: Work,
    /// A copy of the cluster, and how many faults are still to come before it is restored.
    saved: Option<(Saved, usize)>,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let binary = match &self.binary {
            Some(path) => path.canonicalize()?,
            None => self.mistake.map_or_else(cargo::build_freshet, Break::build)?,
        };
        heading(&format!("Seed {}: two of each service, and Redis with Sentinel", self.seed));
        let mut random = StdRng::seed_from_u64(self.seed);
        let kinds = if self.kinds.is_empty() { FaultKind::value_variants() } else { &self.kinds };
        let faults = kinds::draw(kinds, self.faults, &mut random)?;
        let stack = HaStack::start(&binary, &["--lease-duration=3s"]).await?;
        let mut run =
            Run { stack, random, faults: Faults::default(), work: Work::default(), saved: None };
        match (run.play(&faults).await, self.mistake) {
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
    async fn play(&mut self, faults: &[FaultKind]) -> Result<()> {
        let (began, mut done) = (Instant::now(), 0);
        self.work.set_up(&mut self.stack).await?;
        for round in faults.chunks(FAULTS_IN_A_ROUND) {
            let outcome = self.round(round).await;
            // A wrong write is often the reason why the cluster has not converged.
            if let Err(wrong) = self.verify() {
                return Err(match outcome {
                    Ok(_) => wrong,
                    Err(error) => error.context(wrong),
                });
            }
            done += round.len();
            println!("{done:5} faults after {:.0?}: {}", began.elapsed(), outcome?);
        }
        let publishes: usize = self.stack.timelines.values().map(|it| it.releases.len()).sum();
        println!("faults: {}", self.faults);
        println!(
            "{publishes} publishes for {} Components; {}",
            self.stack.timelines.len(),
            self.verify()?
        );
        Ok(())
    }

    /// Returns how soon the cluster converged, in words.
    async fn round(&mut self, faults: &[FaultKind]) -> Result<String> {
        for (index, &kind) in faults.iter().enumerate() {
            self.inject(kind).await?;
            if index == 0 {
                Work::replace(&mut self.stack, &mut self.random).await?;
            }
            for _ in 0..STEPS_FOR_A_FAULT {
                self.work.step(&mut self.stack, &mut self.random).await?;
                tokio::time::sleep(STEP).await;
                self.faults.advance(&mut self.stack).await?;
            }
            match &mut self.saved {
                Some((_, 0)) => self.restore().await?,
                Some((_, left)) => *left -= 1,
                None => {}
            }
        }
        self.restore().await?;
        let took = self.heal().await?;

        let fault = self.faults.disable_one(&mut self.stack, &mut self.random).await?;
        self.work.publish_all(&mut self.stack)?;
        let again =
            self.stack.converge(TIMEOUT).await.with_context(|| format!("during {fault}"))?;
        self.heal().await?;
        self.work.abandon_invalidations();
        silence::check(&self.stack.fleet.audits, SILENCE_AFTER_A_ROUND).await?;
        Ok(format!(
            "converged {took:.1?} after the last was mended, and in {again:.1?} during {fault}"
        ))
    }

    async fn inject(&mut self, kind: FaultKind) -> Result<()> {
        match kind {
            FaultKind::RefuseRecords => {
                self.heal().await?;
                self.faults.count(kind);
                refusal::begin(&mut self.stack, &mut self.work, &mut self.random).await?;
                self.faults.prolong_refusal(&mut self.random);
            }
            FaultKind::RestoreEtcd | FaultKind::RestoreBackup => {
                self.restore().await?;
                self.faults.count(kind);
                let saved = if kind == FaultKind::RestoreEtcd {
                    Saved::etcd(&self.stack).await?
                } else {
                    Saved::backup(&self.stack).await?
                };
                self.saved = Some((saved, self.random.random_range(0..OLDEST_BACKUP)));
                if self.random.random_bool(0.5) {
                    Work::replace(&mut self.stack, &mut self.random).await?;
                }
            }
            _ => self.faults.inject(&mut self.stack, kind, &mut self.random).await?,
        }
        Ok(())
    }

    /// Restores the copy of the cluster, if there is one.
    async fn restore(&mut self) -> Result<()> {
        let Some((saved, _)) = self.saved.take() else { return Ok(()) };
        // Half of the restores meet a cluster at rest, and undo an approval.
        let is_at_rest = self.random.random_bool(0.5);
        if is_at_rest {
            self.faults.heal_all(&mut self.stack).await?;
            self.work.approve(&mut self.stack).await?;
            self.heal().await?;
        }
        let (what, took) =
            saved.restore(&mut self.stack, &mut self.faults, &mut self.random, is_at_rest).await?;
        println!("      converged {took:.1?} after {what}");
        silence::check(&self.stack.fleet.audits, SILENCE_AFTER_A_RESTORE).await
    }

    /// Ends all faults, and returns how long the cluster then took to converge.
    async fn heal(&mut self) -> Result<Duration> {
        self.faults.heal_all(&mut self.stack).await?;
        self.stack.converge(TIMEOUT).await
    }

    fn verify(&self) -> Result<verify::WriteCounts> {
        let logs =
            self.stack.fleet.audits.iter().map(Audit::entries).collect::<Result<Vec<_>>>()?;
        verify::history(&self.stack.timelines, &logs)
    }

    fn show_logs(&self) {
        let fleet = &self.stack.fleet;
        for member in [&fleet.caches, &fleet.fetchers, &fleet.reconcilers].into_iter().flatten() {
            eprintln!("{}", member.service.process.tail());
        }
        eprintln!("--- the last faults:\n{}", self.faults.recent());
    }
}
