//! The kinds of fault, and the order in which a run has them.

use anyhow::Result;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum FaultKind {
    /// Kill a service or a Redis server
    Kill,
    /// Shut a service down
    Terminate,
    /// Freeze a service or a Redis server
    Freeze,
    /// Make the connections of a service silent
    Partition,
    /// Refuse the connections of a service or of the origin
    Refuse,
    /// Cut a fetcher off from the caches
    Isolate,
    /// Cut a cache off from Redis
    CutRedis,
    /// Empty Redis
    Empty,
    /// Force a failover of Redis
    FailOver,
    /// Restart a Redis server with what it last saved
    Rewind,
    /// Damage a blob in Redis
    DamageBlob,
    /// Delete the blobs in Redis
    EvictBlobs,
    /// Refuse writes of records, by a full quota or a dead webhook
    RefuseRecords,
    /// Restore a snapshot of etcd
    RestoreEtcd,
    /// Delete the Components, records and objects, and restore them as Velero does
    RestoreBackup,
}

impl FaultKind {
    /// How many of a thousand faults are of this kind. The last three take several seconds each.
    fn weight(self) -> u32 {
        match self {
            Self::Refuse => 165,
            Self::Kill | Self::Freeze => 140,
            Self::Terminate | Self::Partition => 115,
            Self::CutRedis => 60,
            Self::Rewind => 50,
            Self::Isolate => 40,
            Self::Empty | Self::FailOver => 30,
            Self::DamageBlob | Self::EvictBlobs | Self::RefuseRecords => 25,
            Self::RestoreEtcd | Self::RestoreBackup => 20,
        }
    }
}

/// `count` faults in a random order: each of `kinds` once, and the rest by weight.
pub fn draw(kinds: &[FaultKind], count: usize, random: &mut StdRng) -> Result<Vec<FaultKind>> {
    let mut faults: Vec<_> = kinds.sample(random, count).copied().collect();
    while faults.len() < count {
        faults.push(*kinds.choose_weighted(random, |kind| kind.weight())?);
    }
    faults.shuffle(random);
    Ok(faults)
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_run_has_every_chosen_kind_and_no_other() {
        let (all, mut random) = (FaultKind::value_variants(), StdRng::seed_from_u64(1));
        assert_eq!(all.iter().map(|kind| kind.weight()).sum::<u32>(), 1000);
        for (kinds, count) in [(all, all.len()), (&all[11..], 30)] {
            let mut faults = draw(kinds, count, &mut random).unwrap();
            assert_eq!(faults.len(), count);
            faults.sort();
            faults.dedup();
            assert_eq!(faults, kinds);
        }
    }
}
