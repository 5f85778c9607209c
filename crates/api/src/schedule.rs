//! Whether the windows of a spec let a revision begin. The libraries know the calendar, the time zones
//! and the changes of clocks.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff_zones::tz::TimeZone;

use crate::{Window, WindowKind};

/// Bounds the search for the next opening. A freeze that is written as one window for each minute
/// takes one look for each minute.
const MAX_LOOKS: usize = 25_000;

/// The windows of one spec. All times are seconds since the Unix epoch.
pub struct Schedule(Vec<Period>);

/// When revisions may begin again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// At this time.
    At(i64),
    /// The search was given up at this time.
    NotBefore(i64),
    /// No window will ever open.
    Never,
}

struct Period {
    kind: WindowKind,
    starts: Cron,
    seconds: i64,
    zone: TimeZone,
}

impl Period {
    fn new(window: &Window) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let starts = parser.sloppy_ranges(true).build().parse(&window.schedule).map_err(|why| {
            format!("schedule: must be the five fields of cron, such as \"0 9 * * 1-4\": {why}")
        })?;
        let seconds = window.duration.duration().and_then(|it| it.as_secs().try_into().ok());
        let seconds = seconds.filter(|it| *it > 0).ok_or("duration: must be at least 1s")?;
        let name = window.time_zone.as_deref().unwrap_or("UTC");
        let zone = TimeZone::get(name).map_err(|_| {
            format!("timeZone: {name:?} is not the name of a time zone, such as Europe/Berlin")
        })?;
        Ok(Self { kind: window.kind, starts, seconds, zone })
    }

    fn at(&self, time: i64) -> Option<jiff_zones::ZonedDateTime> {
        Some(jiff_zones::Timestamp::from_second(time).ok()?.to_zoned_datetime(self.zone.clone()))
    }

    fn start_after(&self, time: i64) -> Option<i64> {
        let start = self.starts.find_next_occurrence(&self.at(time)?, false).ok()?;
        Some(start.timestamp().as_second())
    }

    /// If the window is open at `time`, a later time before which it does not close.
    fn open_until(&self, time: i64) -> Option<i64> {
        let first = self.start_after(time - self.seconds);
        let first = first.filter(|start| *start <= time)?;
        let last = self.starts.find_previous_occurrence(&self.at(time)?, true).ok();
        let last = last.map(|it| it.timestamp().as_second()).filter(|start| *start <= time);
        Some(first.max(last.unwrap_or(first)) + self.seconds)
    }
}

impl Schedule {
    /// The error names the field that cannot be used.
    pub fn new(windows: &[Window]) -> Result<Self, String> {
        let read = |(index, window)| {
            Period::new(window).map_err(|why| format!("spec.revision.windows[{index}].{why}"))
        };
        windows.iter().enumerate().map(read).collect::<Result<_, _>>().map(Self)
    }

    /// As [`Self::new`], and refuses a schedule that names no day, such as 30 February.
    pub fn validate(windows: &[Window]) -> Result<(), String> {
        match Self::new(windows)?.0.iter().position(|it| it.start_after(0).is_none()) {
            Some(index) => {
                Err(format!("spec.revision.windows[{index}].schedule: no such day exists"))
            }
            None => Ok(()),
        }
    }

    fn of_kind(&self, kind: WindowKind) -> impl Iterator<Item = &Period> {
        self.0.iter().filter(move |it| it.kind == kind)
    }

    fn is_allowed(&self, time: i64) -> bool {
        let mut allowing = self.of_kind(WindowKind::Allow).peekable();
        allowing.peek().is_none() || allowing.any(|it| it.open_until(time).is_some())
    }

    fn denied_until(&self, time: i64) -> Option<i64> {
        self.of_kind(WindowKind::Deny).filter_map(|it| it.open_until(time)).max()
    }

    /// Whether a revision may begin at `time`.
    pub fn is_open(&self, time: i64) -> bool {
        self.denied_until(time).is_none() && self.is_allowed(time)
    }

    /// The first time from `time` on at which a revision may begin.
    pub fn opening(&self, mut time: i64) -> Opening {
        for _ in 0..MAX_LOOKS / self.0.len().max(1) {
            let starts = self.of_kind(WindowKind::Allow).filter_map(|it| it.start_after(time));
            time = match self.denied_until(time) {
                Some(end) => end,
                None if self.is_allowed(time) => return Opening::At(time),
                None => match starts.min() {
                    Some(start) => start,
                    None => return Opening::Never,
                },
            };
        }
        Opening::NotBefore(time)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    fn window(kind: &str, schedule: &str, duration: &str, zone: &str) -> Value {
        json!({"kind": kind, "schedule": schedule, "duration": duration, "timeZone": zone})
    }

    /// Each row is a time in UTC, and the first time from then on at which a revision may begin.
    #[track_caller]
    fn check(windows: &[Value], rows: &[(&str, &str)]) {
        let windows: Vec<Window> = serde_json::from_value(json!(windows)).unwrap();
        let schedule = Schedule::new(&windows).unwrap();
        let second = |text: &str| format!("{text}Z").parse::<Timestamp>().unwrap().as_second();
        for (now, opening) in rows {
            let Opening::At(found) = schedule.opening(second(now)) else { panic!("none at {now}") };
            assert_eq!(found, second(opening), "{now}: {:?}", Timestamp::from_second(found));
            assert_eq!(schedule.is_open(second(now)), now == opening, "{now}");
        }
    }

    #[test]
    fn a_window_includes_its_start_and_not_its_end() {
        check(
            &[window("Allow", "0 9 * * 1-4", "8h", "Europe/Berlin")],
            &[
                ("2026-01-05T07:59:59", "2026-01-05T08:00:00"),
                ("2026-01-05T08:00:00", "2026-01-05T08:00:00"),
                ("2026-01-05T15:59:59", "2026-01-05T15:59:59"),
                ("2026-01-05T16:00:00", "2026-01-06T08:00:00"),
                // From Thursday evening to Monday, with summer time in between.
                ("2026-03-26T16:00:00", "2026-03-30T07:00:00"),
                ("2026-10-22T15:00:00", "2026-10-26T08:00:00"),
            ],
        );
    }

    #[test]
    fn a_start_that_the_clocks_skip_or_repeat_opens_once() {
        check(
            &[window("Allow", "30 2 * * *", "10m", "Europe/Berlin")],
            &[
                ("2026-03-29T00:00:00", "2026-03-29T01:00:00"),
                ("2026-03-29T01:05:00", "2026-03-29T01:05:00"),
                ("2026-03-29T01:10:00", "2026-03-30T00:30:00"),
                ("2026-10-25T00:00:00", "2026-10-25T00:30:00"),
                ("2026-10-25T00:40:00", "2026-10-26T01:30:00"),
                ("2026-10-25T01:35:00", "2026-10-26T01:30:00"),
            ],
        );
    }

    #[test]
    fn deny_wins() {
        let weekend = window("Deny", "0 12 * * FRI", "3d", "America/New_York");
        check(
            &[window("Allow", "0 9 * * *", "8h", "America/New_York"), weekend.clone()],
            &[
                ("2026-01-09T16:59:59", "2026-01-09T16:59:59"),
                ("2026-01-09T17:00:00", "2026-01-12T17:00:00"),
            ],
        );
        check(
            &[weekend, window("Deny", "* * 12 1 *", "1m", "Asia/Kathmandu")],
            &[
                ("2026-01-08T03:00:00", "2026-01-08T03:00:00"),
                ("2026-01-10T03:00:00", "2026-01-12T18:15:00"),
            ],
        );
    }

    #[test]
    fn a_freeze_with_no_end_is_given_up() {
        let windows: Vec<Window> =
            serde_json::from_value(json!([window("Deny", "* * * * *", "1h", "UTC")])).unwrap();
        assert!(matches!(Schedule::new(&windows).unwrap().opening(0), Opening::NotBefore(1..)));
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (schedule, duration, zone, words) in [
            ("0 9 * *", "1h", "UTC", "[0].schedule: must be the five fields"),
            ("0 0 9 * * *", "1h", "UTC", "[0].schedule: must be the five fields"),
            ("0 9 30 2 *", "1h", "UTC", "[0].schedule: no such day"),
            ("0 9 * * *", "0s", "UTC", "[0].duration"),
            ("0 9 * * *", "1h", "Berlin", "[0].timeZone"),
        ] {
            let windows: Vec<Window> =
                serde_json::from_value(json!([window("Allow", schedule, duration, zone)])).unwrap();
            let refusal = Schedule::validate(&windows).unwrap_err();
            assert!(refusal.contains(words), "{refusal}");
        }
    }
}
