//! What was measured. Times are in seconds, and memory in MiB.

use std::collections::HashMap;
use std::time::Duration;

/// Identifies a figure: which tool was measured, and which metric.
pub type Key = (Tool, Metric);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Floor,
    Freshet,
    /// An earlier build of Freshet.
    Baseline,
    Kubectl,
    Helm,
}

/// A number is how many objects, Components or subscribers there are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Metric {
    FirstApply(usize),
    Change,
    RequestsOfChange,
    WritesOfChange,
    Repair,
    SlowRepair,
    RequestsPerRepair,
    ProcessorTimeOfRepair,
    /// These are of Components with four ConfigMaps.
    Fleet(usize),
    RequestsAtRest(usize),
    PercentOfCoreAtRest(usize),
    MemoryAtRest(usize),
    RepairAfterRestart(usize),
    RequestsOfFleetRestart(usize),
    PeakOfRestart(usize),
    /// In KiB, without the objects that it delivers.
    StoredPerComponent,
    StatusCommand,
    Charts,
    ChartsRestart,
    ProgramTimeOfRestart,
    Commit(usize),
    DelayedFirstApply,
    DelayedChange,
    DelayedRepair,
    DelayedComponents,
    Restart,
    RequestsOfRestart,
    WritesOfRestart,
    Components(usize),
    RequestsPerComponent,
    /// The slowest first apply of one tenant while another is busy.
    FirstApplyBeside(Crowd),
    RepairBeside(Crowd),
    /// How long the busy tenant takes.
    Busy(Crowd),
    MemoryWithObjects(usize),
    MemoryWithComponents,
    PeakWithObjects,
    PeakWithComponents,
    RequestsOfCommit,
    RequestsOfOtherComponent,
    WrittenByCommit,
    ProgramTimeOfCommit,
    LargeRepository,
    /// In KiB.
    DownloadOfCommit,
    PeakWithLargeRepository,
    SlowDelivery(usize),
    UiStart,
    UiFirstPage,
    UiChange,
}

/// What happens to the 1,000 Components of one tenant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Crowd {
    Created,
    Changed,
    /// Changed while the reconciler was down.
    Restarted,
}

#[derive(Default)]
pub struct Run(HashMap<Key, f64>);

impl Run {
    pub fn set(&mut self, tool: Tool, metric: Metric, value: f64) {
        eprintln!("  {tool:?} {metric:?}: {value:.4}");
        self.0.insert((tool, metric), value);
    }

    pub fn has(&self, tool: Tool, metric: Metric) -> bool {
        self.0.contains_key(&(tool, metric))
    }

    pub fn time(&mut self, tool: Tool, metric: Metric, took: Duration) {
        self.set(tool, metric, took.as_secs_f64());
    }

    pub fn count(&mut self, tool: Tool, metric: Metric, count: usize) {
        self.set(tool, metric, number(count));
    }
}

#[derive(Default)]
pub struct Figures(Vec<Run>);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Figures {
    pub fn add(&mut self, run: Run) {
        self.0.push(run);
    }

    /// `None` if its scene was not played.
    pub fn of(&self, key: Key) -> Option<Spread> {
        self.spread(|run| run.0.get(&key).copied())
    }

    /// Each ratio is taken within one run.
    pub fn ratio(&self, above: Key, below: Key) -> Option<Spread> {
        self.spread(|run| Some(run.0.get(&above)? / run.0.get(&below)?))
    }

    fn spread(&self, figure: impl Fn(&Run) -> Option<f64>) -> Option<Spread> {
        let mut all: Vec<_> = self.0.iter().filter_map(figure).collect();
        all.sort_by(f64::total_cmp);
        Some(Spread { least: *all.first()?, median: all[all.len() / 2], most: *all.last()? })
    }
}

/// By nearest rank.
pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}

pub fn number(count: usize) -> f64 {
    u32::try_from(count).map_or(f64::INFINITY, f64::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_within_each_run_and_not_of_the_medians() {
        let (mut figures, [ours, floor]) =
            (Figures::default(), [Tool::Freshet, Tool::Floor].map(|tool| (tool, Metric::Change)));
        for (above, below) in [(1.0, 1.0), (4.0, 1.0), (6.0, 3.0)] {
            figures.add(Run([(ours, above), (floor, below)].into()));
        }
        assert_eq!(figures.ratio(ours, floor), Some(Spread { least: 1.0, median: 2.0, most: 4.0 }));
        assert_eq!(figures.ratio(ours, (Tool::Helm, Metric::Change)), None);
    }

    #[test]
    fn a_percentile_is_the_least_time_that_so_many_do_not_exceed() {
        let mut times: Vec<_> = (1..=200).rev().map(Duration::from_secs).collect();
        assert_eq!([50, 99].map(|it| percentile(&mut times, it).as_secs()), [100, 198]);
    }
}
