//! The figures beside their targets, in Markdown. What was not measured is left out.

use super::figures::Tool::{Baseline, Floor, Freshet, Helm, Kubectl};
use super::figures::{Crowd, Figures, Key, Metric, Spread, Tool};

pub const PEERS: [(Tool, &str); 4] =
    [(Floor, "The floor"), (Freshet, "Freshet"), (Kubectl, "kubectl"), (Helm, "Helm")];

#[derive(Clone, Copy)]
enum Target {
    None,
    /// Of the median. A count must meet it in every run.
    AtMost(f64),
    /// At most so many times another figure, with its name.
    Times(f64, Key, &'static str),
    /// At least so many times faster than another tool, with its name.
    Faster(f64, Tool, &'static str),
    /// No target, but a ratio to another figure, with its name.
    Beside(Key, &'static str),
}

const fn raw_writes(times: f64) -> Target {
    Target::Times(times, (Floor, Metric::Change), "a raw write")
}

const fn of_floor(times: f64, metric: Metric) -> Target {
    Target::Times(times, (Floor, metric), "the floor")
}

const fn faster_than_baseline(times: f64) -> Target {
    Target::Faster(times, Baseline, "the baseline")
}

const fn beside_no_delay(metric: Metric) -> Target {
    Target::Beside((Freshet, metric), "no delay")
}

const fn of_a_tenth(metric: Metric) -> Target {
    Target::Times(12.0, (Freshet, metric), "a tenth as many")
}

#[rustfmt::skip]
#[allow(clippy::enum_glob_use, reason = "the table names nearly all")]
const ROWS: &[(&str, Key, Target)] = &{
    use Target::{AtMost, Faster, None, Times};
    use Metric::*;
    [
        ("First apply of 1,000 objects", (Freshet, FirstApply(1000)), of_floor(1.1, FirstApply(1000))),
        ("One of them changed", (Freshet, Change), Faster(100.0, Kubectl, "kubectl")),
        ("… writes to managed objects", (Freshet, WritesOfChange), AtMost(1.0)),
        ("… requests in all", (Freshet, RequestsOfChange), AtMost(5.0)),
        ("A manual edit repaired, median", (Freshet, Repair), raw_writes(3.0)),
        ("… p99", (Freshet, SlowRepair), raw_writes(25.0)),
        ("… requests on average", (Freshet, RequestsPerRepair), AtMost(2.5)),
        ("… CPU time", (Freshet, ProcessorTimeOfRepair), Times(0.4, (Baseline, ProcessorTimeOfRepair), "the baseline")),
        ("First apply of 10,000 objects", (Freshet, FirstApply(10_000)), of_a_tenth(FirstApply(1000))),
        ("… the floor for them", (Floor, FirstApply(10_000)), None),
        ("Restart with those, until a refresh is answered", (Freshet, Restart), None),
        ("… writes to managed objects", (Freshet, WritesOfRestart), AtMost(0.0)),
        ("… requests, watches included", (Freshet, RequestsOfRestart), None),
        ("1,000 Components of 4 mixed objects, installed", (Freshet, Components(1000)), of_floor(2.5, Components(1000))),
        ("… compared with 100", (Freshet, Components(1000)), of_a_tenth(Components(100))),
        ("… requests for each", (Freshet, RequestsPerComponent), AtMost(7.0)),
        ("1,100 Components at rest, memory", (Freshet, MemoryAtRest(1100)), AtMost(100.0)),
        ("… share of a core", (Freshet, PercentOfCoreAtRest(1100)), AtMost(1.0)),
        ("… requests", (Freshet, RequestsAtRest(1100)), AtMost(0.0)),
        ("… in etcd for each, without its objects", (Freshet, StoredPerComponent), None),
        ("… a restart, until an edit is repaired", (Freshet, RepairAfterRestart(1100)), None),
        ("… requests of that restart, watches included", (Freshet, RequestsOfFleetRestart(1100)), AtMost(110.0)),
        ("10,000 Components, installed", (Freshet, Fleet(10_000)), of_a_tenth(Fleet(1000))),
        ("… at rest, memory", (Freshet, MemoryAtRest(10_000)), AtMost(400.0)),
        ("… share of a core", (Freshet, PercentOfCoreAtRest(10_000)), AtMost(8.0)),
        ("… requests", (Freshet, RequestsAtRest(10_000)), AtMost(0.0)),
        ("… a restart, until an edit is repaired", (Freshet, RepairAfterRestart(10_000)), faster_than_baseline(3.0)),
        ("… requests of that restart, watches included", (Freshet, RequestsOfFleetRestart(10_000)), AtMost(500.0)),
        ("… peak memory of that restart", (Freshet, PeakOfRestart(10_000)), None),
        ("… `freshet status -A`", (Freshet, StatusCommand), faster_than_baseline(5.0)),
        ("100 releases of podinfo, installed", (Freshet, Charts), Times(0.6, (Helm, Charts), "`helm install`, four at once")),
        ("… a restart, until a deleted object is back", (Freshet, ChartsRestart), faster_than_baseline(4.0)),
        ("… CPU time of Helm in that restart", (Freshet, ProgramTimeOfRestart), AtMost(0.0)),
        ("A commit to a repository of 1,000 Components, until it is live", (Freshet, Commit(1000)), Times(3.0, (Freshet, Commit(10)), "the time with 10")),
        ("With 20 ms of delay: first apply of 1,000 objects", (Freshet, DelayedFirstApply), beside_no_delay(FirstApply(1000))),
        ("… one of them changed", (Freshet, DelayedChange), None),
        ("… a manual edit repaired", (Freshet, DelayedRepair), None),
        ("… 1,000 Components of 4 mixed objects, installed", (Freshet, DelayedComponents), beside_no_delay(Components(1000))),
        ("1,000 Components of one tenant are created", (Freshet, Busy(Crowd::Created)), None),
        ("… another tenant's slowest first apply", (Freshet, FirstApplyBeside(Crowd::Created)), AtMost(2.0)),
        ("… and slowest repair", (Freshet, RepairBeside(Crowd::Created)), AtMost(2.0)),
        ("They all change through one source", (Freshet, Busy(Crowd::Changed)), None),
        ("… another tenant's slowest first apply", (Freshet, FirstApplyBeside(Crowd::Changed)), AtMost(2.0)),
        ("… and slowest repair", (Freshet, RepairBeside(Crowd::Changed)), AtMost(2.0)),
        ("They all change, and the reconciler starts", (Freshet, Busy(Crowd::Restarted)), None),
        ("… another tenant's slowest first apply", (Freshet, FirstApplyBeside(Crowd::Restarted)), AtMost(2.0)),
        ("… and slowest repair", (Freshet, RepairBeside(Crowd::Restarted)), AtMost(2.0)),
        ("Memory, idle", (Freshet, MemoryWithObjects(0)), AtMost(44.0)),
        ("… the baseline, idle", (Baseline, MemoryWithObjects(0)), None),
        ("… at 3,000 objects", (Freshet, MemoryWithObjects(3000)), AtMost(100.0)),
        ("… at 1,000 Components of 4 mixed objects", (Freshet, MemoryWithComponents), AtMost(150.0)),
        ("… at 10,000 objects", (Freshet, MemoryWithObjects(10_000)), AtMost(200.0)),
        ("… peak on the way to 1,000 Components", (Freshet, PeakWithComponents), None),
        ("… peak on the way to 10,000 objects", (Freshet, PeakWithObjects), None),
        ("A commit to one of 200 Components, requests", (Freshet, RequestsOfCommit), None),
        ("… for any other Component", (Freshet, RequestsOfOtherComponent), AtMost(1.0)),
        ("… written to etcd", (Freshet, WrittenByCommit), AtMost(2.0)),
        ("… CPU time of Helm and kustomize", (Freshet, ProgramTimeOfCommit), AtMost(0.0)),
        ("First apply from a repository of 1 GiB", (Freshet, LargeRepository), None),
        ("… download for a commit of 1 KiB", (Freshet, DownloadOfCommit), AtMost(64.0)),
        ("… peak memory", (Freshet, PeakWithLargeRepository), AtMost(512.0)),
        ("Publish to 1,000 subscribers, p99", (Freshet, SlowDelivery(1000)), raw_writes(25.0)),
        ("… compared with 100", (Freshet, SlowDelivery(1000)), of_a_tenth(SlowDelivery(100))),
        ("`freshet ui` with 5,000 Components, until it prints its URL", (Freshet, UiStart), None),
        ("… the first page is drawn, slowest of 5", (Freshet, UiFirstPage), AtMost(1.0)),
        ("… a change shows, slowest of 20", (Freshet, UiChange), AtMost(1.0)),
    ]
};

pub fn peers(figures: &Figures) -> String {
    let rows = PEERS.iter().filter_map(|&(tool, name)| {
        let cells = [Metric::FirstApply(1000), Metric::Change, Metric::RequestsOfChange]
            .map(|metric| Some(show(figures.of((tool, metric))?, unit(metric))));
        Some(format!(
            "| {name} | {} |\n",
            cells.into_iter().collect::<Option<Vec<_>>>()?.join(" | ")
        ))
    });
    let head = "| 1,000 objects | First apply | One object changed | Requests for that |\n";
    [head.into(), "|---|---|---|---|\n".into()].into_iter().chain(rows).collect()
}

pub fn targets(figures: &Figures) -> String {
    let rows = ROWS.iter().filter_map(|&(work, key, target)| {
        let (own, unit) = (figures.of(key)?, unit(key.1));
        let (ratio, aim, is_met) = match target {
            Target::None => (None, String::new(), None),
            Target::AtMost(most) => {
                let judged = if unit.is_empty() { own.most } else { own.median };
                (None, format!("at most {most}{unit}"), Some(judged <= most))
            }
            Target::Times(most, other, name) => {
                let ratio = figures.ratio(key, other);
                (ratio, format!("at most {most} × {name}"), ratio.map(|it| it.median <= most))
            }
            Target::Faster(least, tool, name) => {
                let ratio = figures.ratio((tool, key.1), key);
                (ratio, format!("{least} × faster than {name}"), ratio.map(|it| it.median >= least))
            }
            Target::Beside(other, name) => {
                (figures.ratio(key, other), format!("beside {name}"), None)
            }
        };
        let ratio = ratio.map(|ratio| show(ratio, " ×")).unwrap_or_default();
        let verdict = is_met.map_or("", |is_met| if is_met { "met" } else { "**missed**" });
        Some(format!("| {work} | {} | {ratio} | {aim} | {verdict} |\n", show(own, unit)))
    });
    let head = "| Work | Measured | Ratio | Target | |\n";
    [head.into(), "|---|---|---|---|---|\n".into()].into_iter().chain(rows).collect()
}

const SECONDS: &str = " s";

/// Empty for a count.
fn unit(metric: Metric) -> &'static str {
    match metric {
        Metric::FirstApply(_)
        | Metric::Change
        | Metric::Repair
        | Metric::SlowRepair
        | Metric::Restart
        | Metric::Components(_)
        | Metric::FirstApplyBeside(_)
        | Metric::RepairBeside(_)
        | Metric::Busy(_)
        | Metric::SlowDelivery(_)
        | Metric::ProgramTimeOfCommit
        | Metric::LargeRepository
        | Metric::UiStart
        | Metric::UiFirstPage
        | Metric::UiChange
        | Metric::ProcessorTimeOfRepair
        | Metric::Fleet(_)
        | Metric::RepairAfterRestart(_)
        | Metric::StatusCommand
        | Metric::Charts
        | Metric::ChartsRestart
        | Metric::ProgramTimeOfRestart
        | Metric::Commit(_)
        | Metric::DelayedFirstApply
        | Metric::DelayedChange
        | Metric::DelayedRepair
        | Metric::DelayedComponents => SECONDS,
        Metric::MemoryWithObjects(_)
        | Metric::MemoryWithComponents
        | Metric::PeakWithObjects
        | Metric::PeakWithComponents
        | Metric::WrittenByCommit
        | Metric::MemoryAtRest(_)
        | Metric::PeakOfRestart(_)
        | Metric::PeakWithLargeRepository => " MiB",
        Metric::DownloadOfCommit | Metric::StoredPerComponent => " KiB",
        Metric::PercentOfCoreAtRest(_) => "%",
        Metric::RequestsOfChange
        | Metric::WritesOfChange
        | Metric::RequestsAtRest(_)
        | Metric::RequestsPerRepair
        | Metric::RequestsOfFleetRestart(_)
        | Metric::RequestsOfRestart
        | Metric::WritesOfRestart
        | Metric::RequestsOfCommit
        | Metric::RequestsOfOtherComponent
        | Metric::RequestsPerComponent => "",
    }
}

pub fn time(seconds: f64) -> String {
    show(Spread { least: seconds, median: seconds, most: seconds }, SECONDS)
}

fn show(Spread { least, median, most }: Spread, unit: &str) -> String {
    let (scale, unit) = if unit == SECONDS && median < 1.0 { (1000.0, " ms") } else { (1.0, unit) };
    let decimals = match median * scale {
        value if value >= 100.0 || unit.is_empty() && value.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    let [least, median, most] =
        [least, median, most].map(|it| format!("{:.decimals$}", it * scale));
    if least == most {
        format!("{median}{unit}")
    } else {
        format!("{median}{unit} ({least}–{most})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::figures::Run;

    #[test]
    fn a_target_is_missed_by_the_median_of_times_or_by_any_count() {
        let mut figures = Figures::default();
        for (took, writes) in [(0.012, 1), (0.013, 1), (0.014, 2)] {
            let mut run = Run::default();
            run.set(Floor, Metric::FirstApply(1000), 0.01);
            run.set(Freshet, Metric::FirstApply(1000), took);
            run.count(Freshet, Metric::WritesOfChange, writes);
            run.count(Freshet, Metric::RequestsOfChange, 5);
            figures.add(run);
        }
        assert_eq!(
            targets(&figures).lines().skip(2).collect::<Vec<_>>(),
            [
                "| First apply of 1,000 objects | 13.0 ms (12.0–14.0) | 1.30 × (1.20–1.40) | at most 1.1 × the floor | **missed** |",
                "| … writes to managed objects | 1 (1–2) |  | at most 1 | **missed** |",
                "| … requests in all | 5 |  | at most 5 | met |",
            ]
        );
    }
}
