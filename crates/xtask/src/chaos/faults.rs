//! Injects faults and heals them. Durations count steps, so that a seed fixes them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};
use freshet_testbed::{Process, Proxy, Replica};
use rand::RngExt;
use rand::rngs::StdRng;

use super::kinds::FaultKind;
use super::refusal;
use crate::ha_stack::HaStack;

/// A server may be frozen.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(300);
const DAMAGE: &str = "local key = redis.call('KEYS', 'freshet:blob:*')[1] if key then redis.call('HSET', key, '0', 'x') end";
const EVICT: &str =
    "for _, key in ipairs(redis.call('KEYS', 'freshet:blob:*')) do redis.call('DEL', key) end";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FaultTarget {
    Cache(usize),
    Fetcher(usize),
    Reconciler(usize),
    Redis(usize),
    Origin,
    Records,
}

#[derive(Default)]
pub struct Faults {
    step: usize,
    /// The faults in force, each with the step at which it is healed.
    open: BTreeMap<FaultTarget, (FaultKind, usize)>,
    done: Vec<(Option<FaultTarget>, FaultKind, usize)>,
    /// Commands that no Redis took.
    in_vain: usize,
}

fn member(stack: &mut HaStack, victim: FaultTarget) -> Option<&mut Replica> {
    match victim {
        FaultTarget::Cache(index) => stack.fleet.caches.get_mut(index),
        FaultTarget::Fetcher(index) => stack.fleet.fetchers.get_mut(index),
        FaultTarget::Reconciler(index) => stack.fleet.reconcilers.get_mut(index),
        FaultTarget::Redis(_) | FaultTarget::Origin | FaultTarget::Records => None,
    }
}

fn process(stack: &mut HaStack, victim: FaultTarget) -> Option<&mut Process> {
    match victim {
        FaultTarget::Redis(index) => Some(&mut stack.fleet.redis.servers[index].process),
        _ => Some(&mut member(stack, victim)?.service.process),
    }
}

/// Whether any server took it. A replica refuses, and one that is down does not hear.
async fn send_to_every_redis(stack: &HaStack, command: &[&str]) -> bool {
    let mut is_taken = false;
    for server in &stack.fleet.redis.servers {
        is_taken |= tokio::time::timeout(COMMAND_TIMEOUT, server.command(command))
            .await
            .is_ok_and(|it| it.is_ok());
    }
    is_taken
}

/// In steps. Most faults are brief. Some outlast the Lease, and a few the keep-alive.
fn duration(random: &mut StdRng) -> usize {
    match random.random_range(0..20) {
        0 => 95,
        1..5 => random.random_range(35..50),
        _ => random.random_range(1..15),
    }
}

impl Faults {
    /// Begins a fault of a process or a connection, at a random place and for a random time.
    pub async fn inject(
        &mut self,
        stack: &mut HaStack,
        harm: FaultKind,
        random: &mut StdRng,
    ) -> Result<()> {
        use FaultKind::{CutRedis, Freeze, Isolate, Kill, Partition, Refuse, Terminate};
        use FaultTarget::{Cache, Fetcher, Origin, Reconciler, Redis};
        let index = random.random_range(0..2);
        let victims: &[_] = match harm {
            Kill | Freeze => &[Cache(index), Fetcher(index), Reconciler(index), Redis(index)],
            Terminate | Partition => &[Cache(index), Fetcher(index), Reconciler(index)],
            Refuse => &[Cache(index), Fetcher(index), Reconciler(index), Origin, Origin],
            Isolate => &[Fetcher(index)],
            CutRedis => &[Cache(index)],
            _ => &[Redis(index)],
        };
        let victim = victims[random.random_range(0..victims.len())];
        self.begin(stack, victim, harm, duration(random)).await
    }

    /// Lets a refusal of record writes, which has begun, go on for a random time.
    pub fn prolong_refusal(&mut self, random: &mut StdRng) {
        let until = self.step + duration(random);
        self.open.insert(FaultTarget::Records, (FaultKind::RefuseRecords, until));
    }

    /// Counts a fault of the whole cluster.
    pub fn count(&mut self, harm: FaultKind) {
        self.done.push((None, harm, self.step));
    }

    /// Takes one replica out until it is healed. The other replica must do its work.
    pub async fn disable_one(
        &mut self,
        stack: &mut HaStack,
        random: &mut StdRng,
    ) -> Result<String> {
        let (index, harm) = (
            random.random_range(0..2),
            [FaultKind::Kill, FaultKind::Freeze, FaultKind::Partition][random.random_range(0..3)],
        );
        let (victim, harm) = match random.random_range(0..5) {
            0 => (FaultTarget::Cache(index), harm),
            1 => (FaultTarget::Fetcher(index), harm),
            2 => (FaultTarget::Fetcher(index), FaultKind::Isolate),
            3 => (FaultTarget::Cache(index), FaultKind::CutRedis),
            _ => (FaultTarget::Reconciler(stack.fleet.leader().await?), harm),
        };
        self.begin(stack, victim, harm, 0).await.map(|()| format!("{harm:?} {victim:?}"))
    }

    async fn begin(
        &mut self,
        stack: &mut HaStack,
        victim: FaultTarget,
        harm: FaultKind,
        steps: usize,
    ) -> Result<()> {
        use FaultKind::{
            CutRedis, DamageBlob, Empty, EvictBlobs, FailOver, Freeze, Isolate, Kill, Partition,
            Refuse, RefuseRecords, RestoreBackup, RestoreEtcd, Rewind, Terminate,
        };
        self.heal(stack, victim).await?;
        self.done.push((Some(victim), harm, self.step));
        self.open.insert(victim, (harm, self.step + steps));
        match harm {
            Kill => process(stack, victim).into_iter().for_each(Process::kill),
            Terminate => process(stack, victim).map_or(Ok(()), |it| it.signal("TERM"))?,
            Freeze => process(stack, victim).map_or(Ok(()), |it| it.signal("STOP"))?,
            Rewind => process(stack, victim).map_or(Ok(()), Process::restart)?,
            Partition => member(stack, victim).into_iter().for_each(|it| it.link.partition()),
            Isolate => {
                member(stack, victim).iter().flat_map(|it| &it.uplinks).for_each(Proxy::partition);
            }
            CutRedis => {
                // In turn: all is silent, all is refused, and only the Sentinels answer.
                let (turn, servers) = (self.done.len() % 3, stack.fleet.redis.servers.len());
                let uplinks = member(stack, victim).map_or(&[][..], |it| &it.uplinks);
                match turn {
                    0 => uplinks.iter().for_each(Proxy::partition),
                    1 => uplinks.iter().for_each(Proxy::down),
                    _ => uplinks.iter().take(servers).for_each(Proxy::partition),
                }
            }
            Refuse if victim == FaultTarget::Origin => stack.origin.stop().await,
            Refuse => member(stack, victim).into_iter().for_each(|it| it.link.down()),
            Empty => self.in_vain += usize::from(!send_to_every_redis(stack, &["FLUSHALL"]).await),
            DamageBlob => {
                self.in_vain +=
                    usize::from(!send_to_every_redis(stack, &["EVAL", DAMAGE, "0"]).await);
            }
            EvictBlobs => {
                self.in_vain +=
                    usize::from(!send_to_every_redis(stack, &["EVAL", EVICT, "0"]).await);
            }
            // It is refused while one is under way, or no replica is fit.
            FailOver => self.in_vain += usize::from(stack.fleet.redis.fail_over().await.is_err()),
            RefuseRecords | RestoreEtcd | RestoreBackup => bail!("{harm:?} has no one victim"),
        }
        Ok(())
    }

    /// Moves to the next step, and heals the faults that have run out.
    pub async fn advance(&mut self, stack: &mut HaStack) -> Result<()> {
        self.step += 1;
        let due: Vec<_> = self
            .open
            .iter()
            .filter(|(_, (_, until))| *until <= self.step)
            .map(|it| *it.0)
            .collect();
        for victim in due {
            self.heal(stack, victim).await?;
        }
        if self.step % 100 == 1 {
            send_to_every_redis(stack, &["SAVE"]).await;
        }
        Ok(())
    }

    pub async fn heal_all(&mut self, stack: &mut HaStack) -> Result<()> {
        while let Some(victim) = self.open.keys().next().copied() {
            self.heal(stack, victim).await?;
        }
        Ok(())
    }

    async fn heal(&mut self, stack: &mut HaStack, victim: FaultTarget) -> Result<()> {
        match self.open.remove(&victim).map(|it| it.0) {
            Some(FaultKind::Kill | FaultKind::Terminate) => {
                process(stack, victim).map_or(Ok(()), Process::restart)?;
            }
            Some(FaultKind::Freeze) => {
                process(stack, victim).map_or(Ok(()), |it| it.signal("CONT"))?;
            }
            Some(FaultKind::RefuseRecords) => refusal::end(stack).await?,
            Some(FaultKind::Isolate | FaultKind::CutRedis) => {
                member(stack, victim).iter().flat_map(|it| &it.uplinks).for_each(Proxy::cut);
            }
            Some(FaultKind::Refuse) if victim == FaultTarget::Origin => {
                stack.origin.resume().await?;
            }
            Some(FaultKind::Partition | FaultKind::Refuse) => {
                if let Some(member) = member(stack, victim) {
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
            .map(|(victim, harm, step)| match victim {
                Some(victim) => format!("step {step}: {harm:?} {victim:?}"),
                None => format!("step {step}: {harm:?}"),
            })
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
