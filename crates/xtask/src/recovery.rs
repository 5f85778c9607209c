//! `cargo xtask recovery`: how soon new content is in the cluster after each kind of failure.

use std::time::Duration;

use anyhow::Result;
use freshet_testbed::{Replica, wait_for};

use crate::ha_stack::HaStack;
use crate::{cargo, heading};

const COMPONENTS: usize = 20;
const OBJECTS: usize = 5;
/// Long enough for every backoff between the services to reach its longest.
const OUTAGE: Duration = Duration::from_secs(6);
const TIMEOUT: Duration = Duration::from_mins(2);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,

    /// Measure only these failures
    failures: Vec<Failure>,
}

/// The first four are timed from the return, and the others from the failure.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Failure {
    CachesReturn,
    FetchersReturn,
    RedisReturnsEmpty,
    ApiServerReturns,
    CacheDies,
    FetcherDies,
    FetcherFreezes,
    RedisPrimaryDies,
    LeaderStops,
    LeaderDies,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let mut stack = HaStack::start(&cargo::build_freshet()?, &[]).await?;
        for number in 0..COMPONENTS {
            stack.create(&format!("app{number}"), "1s", OBJECTS - 1).await?;
        }
        heading(&format!(
            "Until all {COMPONENTS} Components have a revision that was published at the failure: median, longest"
        ));
        let all = <Failure as clap::ValueEnum>::value_variants();
        for &failure in if self.failures.is_empty() { all } else { &self.failures } {
            let mut times = Vec::new();
            for run in 0..usize::from(self.runs) {
                heal(&mut stack).await?;
                times.push(measure(&mut stack, failure, run % 2).await?);
            }
            times.sort();
            println!(
                "{:20}{:6.1} s{:6.1} s",
                format!("{failure:?}"),
                times[times.len() / 2].as_secs_f64(),
                times[times.len() - 1].as_secs_f64()
            );
        }
        Ok(())
    }
}

/// `index` is the replica that fails, where either may.
async fn measure(stack: &mut HaStack, failure: Failure, index: usize) -> Result<Duration> {
    let (leader, primary) = (stack.fleet.leader().await?, stack.fleet.redis.primary().await?);
    let (fleet, kill) = (&mut stack.fleet, |it: &mut Replica| it.service.process.kill());
    match failure {
        Failure::CachesReturn => fleet.caches.iter_mut().for_each(kill),
        Failure::FetchersReturn => fleet.fetchers.iter_mut().for_each(kill),
        Failure::RedisReturnsEmpty => {
            fleet.redis.servers[primary].command(&["FLUSHALL"]).await?;
            for server in &mut fleet.redis.servers {
                server.command(&["SAVE"]).await?;
                server.process.kill();
            }
        }
        Failure::ApiServerReturns => fleet.reconcilers.iter().for_each(|it| it.link.down()),
        Failure::CacheDies => kill(&mut fleet.caches[index]),
        Failure::FetcherDies => kill(&mut fleet.fetchers[index]),
        Failure::FetcherFreezes => fleet.fetchers[index].service.process.signal("STOP")?,
        Failure::RedisPrimaryDies => fleet.redis.servers[primary].process.kill(),
        Failure::LeaderStops => fleet.reconcilers[leader].service.process.signal("TERM")?,
        Failure::LeaderDies => kill(&mut fleet.reconcilers[leader]),
    }
    for name in stack.live_components() {
        stack.publish(&name, |_, _| {})?;
    }
    if matches!(
        failure,
        Failure::CachesReturn
            | Failure::FetchersReturn
            | Failure::RedisReturnsEmpty
            | Failure::ApiServerReturns
    ) {
        tokio::time::sleep(OUTAGE).await;
        start_all(stack)?;
        if matches!(failure, Failure::ApiServerReturns) {
            stack.fleet.reconcilers.iter().for_each(|it| it.link.cut());
        }
    }
    let took = stack.converge(TIMEOUT).await?;
    match failure {
        Failure::FetcherFreezes => stack.fleet.fetchers[index].service.process.signal("CONT")?,
        Failure::LeaderStops => {
            stack.fleet.reconcilers[leader].service.process.ended().await?;
        }
        _ => {}
    }
    Ok(took)
}

fn start_all(stack: &mut HaStack) -> Result<()> {
    let fleet = &mut stack.fleet;
    let services =
        [&mut fleet.caches, &mut fleet.fetchers, &mut fleet.reconcilers].into_iter().flatten();
    let all = services
        .map(|it| &mut it.service.process)
        .chain(fleet.redis.servers.iter_mut().map(|it| &mut it.process));
    all.filter(|it| it.id().is_none()).try_for_each(freshet_testbed::Process::restart)
}

async fn heal(stack: &mut HaStack) -> Result<()> {
    start_all(stack)?;
    let fleet = &mut stack.fleet;
    for member in
        [&mut fleet.caches, &mut fleet.fetchers, &mut fleet.reconcilers].into_iter().flatten()
    {
        member.service.wait_ready().await?;
    }
    wait_for("Redis", async || fleet.redis.check_replication().await).await?;
    stack.converge(TIMEOUT).await.map(drop)
}
