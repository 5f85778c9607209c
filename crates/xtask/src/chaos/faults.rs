//! What goes wrong, and its mending. Durations count steps, so that a seed fixes them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use freshet_testbed::{Member, Process, Proxy};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::rig::Rig;

/// A server may be frozen.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(300);
const DAMAGE: &str = "local key = redis.call('KEYS', 'freshet:blob:*')[1] if key then redis.call('HSET', key, '0', 'x') end";
const EVICT: &str =
    "for _, key in ipairs(redis.call('KEYS', 'freshet:blob:*')) do redis.call('DEL', key) end";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    Cache(usize),
    Fetcher(usize),
    Reconciler(usize),
    Redis(usize),
    Origin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Harm {
    Kill,
    Terminate,
    Freeze,
    Partition,
    /// A fetcher, from the caches.
    Isolate,
    Refuse,
    Empty,
    FailOver,
    /// It comes back at once, with what it last saved.
    Rewind,
    DamageBlob,
    EvictBlobs,
}

#[derive(Default)]
pub struct Faults {
    step: usize,
    /// Each with the step at which it is mended.
    open: BTreeMap<Victim, (Harm, usize)>,
    done: Vec<(Victim, Harm, usize)>,
    /// Commands that no Redis took.
    in_vain: usize,
}

fn member(rig: &mut Rig, victim: Victim) -> Option<&mut Member> {
    match victim {
        Victim::Cache(index) => rig.fleet.caches.get_mut(index),
        Victim::Fetcher(index) => rig.fleet.fetchers.get_mut(index),
        Victim::Reconciler(index) => rig.fleet.reconcilers.get_mut(index),
        Victim::Redis(_) | Victim::Origin => None,
    }
}

fn process(rig: &mut Rig, victim: Victim) -> Option<&mut Process> {
    match victim {
        Victim::Redis(index) => Some(&mut rig.fleet.redis.servers[index].process),
        _ => Some(&mut member(rig, victim)?.service.process),
    }
}

/// Whether any server took it. A replica refuses, and one that is down does not hear.
async fn tell_all(rig: &Rig, command: &[&str]) -> bool {
    let mut is_taken = false;
    for server in &rig.fleet.redis.servers {
        is_taken |= tokio::time::timeout(COMMAND_TIMEOUT, server.command(command))
            .await
            .is_ok_and(|it| it.is_ok());
    }
    is_taken
}

impl Faults {
    pub async fn inject(&mut self, rig: &mut Rig, random: &mut StdRng) -> Result<()> {
        use Harm::{
            DamageBlob, Empty, EvictBlobs, FailOver, Freeze, Isolate, Kill, Partition, Refuse,
            Rewind, Terminate,
        };
        let (index, of_services) =
            (random.random_range(0..2), &[Kill, Terminate, Freeze, Partition, Refuse][..]);
        let (victim, harms) = match random.random_range(0..13) {
            0..3 => (Victim::Cache(index), of_services),
            3..6 => {
                (Victim::Fetcher(index), &[Kill, Terminate, Freeze, Partition, Isolate, Refuse][..])
            }
            6..9 => (Victim::Reconciler(index), of_services),
            9..12 => (
                Victim::Redis(index),
                &[Kill, Freeze, Empty, FailOver, Rewind, Rewind, DamageBlob, EvictBlobs][..],
            ),
            _ => (Victim::Origin, &[Refuse][..]),
        };
        let harm = harms[random.random_range(0..harms.len())];
        // Most are brief. Some outlast the Lease, and a few the keep-alive.
        let steps = match random.random_range(0..20) {
            0 => 95,
            1..5 => random.random_range(35..50),
            _ => random.random_range(1..15),
        };
        self.begin(rig, victim, harm, steps).await
    }

    /// One that lasts until it is mended, and that the other replica must make up for.
    pub async fn disable_one(&mut self, rig: &mut Rig, random: &mut StdRng) -> Result<String> {
        let (index, harm) = (
            random.random_range(0..2),
            [Harm::Kill, Harm::Freeze, Harm::Partition][random.random_range(0..3)],
        );
        let (victim, harm) = match random.random_range(0..4) {
            0 => (Victim::Cache(index), harm),
            1 => (Victim::Fetcher(index), harm),
            2 => (Victim::Fetcher(index), Harm::Isolate),
            _ => (Victim::Reconciler(rig.fleet.leader().await?), harm),
        };
        self.begin(rig, victim, harm, 0).await.map(|()| format!("{harm:?} {victim:?}"))
    }

    async fn begin(
        &mut self,
        rig: &mut Rig,
        victim: Victim,
        harm: Harm,
        steps: usize,
    ) -> Result<()> {
        use Harm::{
            DamageBlob, Empty, EvictBlobs, FailOver, Freeze, Isolate, Kill, Partition, Refuse,
            Rewind, Terminate,
        };
        self.mend(rig, victim).await?;
        self.done.push((victim, harm, self.step));
        self.open.insert(victim, (harm, self.step + steps));
        match harm {
            Kill => process(rig, victim).into_iter().for_each(Process::kill),
            Terminate => process(rig, victim).map_or(Ok(()), |it| it.signal("TERM"))?,
            Freeze => process(rig, victim).map_or(Ok(()), |it| it.signal("STOP"))?,
            Rewind => process(rig, victim).map_or(Ok(()), Process::restart)?,
            Partition => member(rig, victim).into_iter().for_each(|it| it.link.partition()),
            Isolate => {
                member(rig, victim).iter().flat_map(|it| &it.uplinks).for_each(Proxy::partition);
            }
            Refuse if victim == Victim::Origin => rig.origin.stop().await,
            Refuse => member(rig, victim).into_iter().for_each(|it| it.link.down()),
            Empty => self.in_vain += usize::from(!tell_all(rig, &["FLUSHALL"]).await),
            DamageBlob => self.in_vain += usize::from(!tell_all(rig, &["EVAL", DAMAGE, "0"]).await),
            EvictBlobs => self.in_vain += usize::from(!tell_all(rig, &["EVAL", EVICT, "0"]).await),
            // It is refused while one is under way, or no replica is fit.
            FailOver => self.in_vain += usize::from(rig.fleet.redis.fail_over().await.is_err()),
        }
        Ok(())
    }

    /// One step on.
    pub async fn advance(&mut self, rig: &mut Rig) -> Result<()> {
        self.step += 1;
        let due: Vec<_> = self
            .open
            .iter()
            .filter(|(_, (_, until))| *until <= self.step)
            .map(|it| *it.0)
            .collect();
        for victim in due {
            self.mend(rig, victim).await?;
        }
        if self.step % 100 == 1 {
            tell_all(rig, &["SAVE"]).await;
        }
        Ok(())
    }

    pub async fn mend_all(&mut self, rig: &mut Rig) -> Result<()> {
        while let Some(victim) = self.open.keys().next().copied() {
            self.mend(rig, victim).await?;
        }
        Ok(())
    }

    async fn mend(&mut self, rig: &mut Rig, victim: Victim) -> Result<()> {
        match self.open.remove(&victim).map(|it| it.0) {
            Some(Harm::Kill | Harm::Terminate) => {
                process(rig, victim).map_or(Ok(()), Process::restart)?;
            }
            Some(Harm::Freeze) => process(rig, victim).map_or(Ok(()), |it| it.signal("CONT"))?,
            Some(Harm::Isolate) => {
                member(rig, victim).iter().flat_map(|it| &it.uplinks).for_each(Proxy::cut);
            }
            Some(Harm::Refuse) if victim == Victim::Origin => rig.origin.resume().await?,
            Some(Harm::Partition | Harm::Refuse) => {
                if let Some(member) = member(rig, victim) {
                    member.link.cut();
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn recent(&self) -> String {
        let last = &self.done[self.done.len().saturating_sub(20)..];
        last.iter()
            .map(|(victim, harm, step)| format!("step {step}: {harm:?} {victim:?}"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts = BTreeMap::<_, usize>::new();
        self.done.iter().for_each(|(_, harm, _)| *counts.entry(harm).or_default() += 1);
        let counts: Vec<_> =
            counts.iter().map(|(harm, count)| format!("{count} {harm:?}")).collect();
        write!(f, "{}; Redis refused {} of those", counts.join(", "), self.in_vain)
    }
}
