//! The page of reasons, from the table in `freshet-reason`.

use std::time::Duration;

use anyhow::{Result, bail};
use freshet_reason::catalog::{Entry, Place};
use freshet_reason::{Reason, Retry};

use super::markdown::{Page, code, join, prose};

const INTRO: &str = "\
A reason is one word that says why a [Component](../concepts.md#component) is in its state. Each
[condition](../concepts.md#conditions), Event and entry of `status.failures` has a reason and a
message. The names of reasons are stable, so scripts and alerts can use them.

```console
$ kubectl -n freshet-system get component app -o jsonpath='{.status.conditions[?(@.type==\"Fetched\")].reason}'
NotFound
```

Search this page for the reason. To start from a symptom, see
[Troubleshooting](../guides/troubleshooting.md). The tables use the terms
[source](../concepts.md#source), [revision](../concepts.md#revision),
[record](../concepts.md#record) and [drift](../concepts.md#drift).";

const SOURCE: &str = "[reason.rs](../../crates/reason/src/reason.rs)";

const PLACES: &str = "\
**Shown in** names the conditions, or the other places, that can have the reason. Unless the meaning
says otherwise, the condition's status is `False` (for `Drifted`, the status is `True`). When `Applied`
or `Healthy` is not `True`, `Ready` is `False` with the same reason. Most problems also cause an Event
with the same reason.

**Retry** says when Freshet tries the failed work again. New content or a changed spec never waits
for a retry.";

const FETCH_RETRIES: &str = "\
A failed fetch has its own schedule, and is retried whatever the reason. The first retry is after 2
seconds. The delay then grows to `source.interval`, but to at least 30 seconds and at most 5 minutes.
See [Fetching](fetching.md).

To refresh a Component, give its `freshet.dev/refresh` annotation a new value. A refresh retries all
failed work at once:

```sh
kubectl -n freshet-system annotate --overwrite component app freshet.dev/refresh=\"$(date +%s)\"
```";

/// Each kind of retry, with its name on the page and its meaning.
const RETRIES: [(Retry, &str, &str); 6] = [
    (Retry::Soon, "Automatic", "The problem may be temporary."),
    (Retry::UntilMended, "After your fix", "Fix the cause, and the next retry succeeds."),
    (Retry::Seldom, "Slow", "The API server will probably reject the same object again."),
    (Retry::Poll, "Polled", "Freshet waits for something that it does not watch."),
    (
        Retry::OnRefresh,
        "On refresh",
        "No timer retries. Change the source or the spec, or refresh.",
    ),
    (Retry::NotNeeded, "None", "The reason reports a state, so there is nothing to retry."),
];

pub fn page() -> Result<String> {
    let mut page = Page::new("Reasons", INTRO, SOURCE);
    page.heading(2, "How to read the tables");
    page.block(PLACES);
    let legend = RETRIES.map(|(retry, name, meaning)| [name.into(), meaning.into(), delays(retry)]);
    page.table(["Retry", "Meaning", "Delay between retries"], &legend);
    page.block(FETCH_RETRIES);
    for group in Reason::CATALOG {
        page.heading(2, group.title);
        let mut rows = group.entries.iter().map(row).collect::<Result<Vec<_>>>()?;
        rows.sort();
        page.table(["Reason", "Meaning, and what to do", "Shown in", "Retry"], &rows);
    }
    Ok(page.finish())
}

fn row(Entry { name, retry, places, description, .. }: &Entry) -> Result<[String; 4]> {
    let Some((_, retry, _)) = RETRIES.into_iter().find(|(known, ..)| known == retry) else {
        bail!("{name}: describe {retry:?} in generate/reasons.rs");
    };
    Ok([
        code(name),
        prose(description),
        join(places.iter().copied().map(place), ", "),
        retry.into(),
    ])
}

fn place(place: Place) -> String {
    match place {
        Place::Failures => code("status.failures"),
        Place::Event => "Event".into(),
        Place::Invalidate => "The response of `Invalidate`".into(),
        Place::HookMessage => "`Applied`, as `HookWaiting`".into(),
        Place::ComponentSet => "A ComponentSet".into(),
        Place::Notifier => "A Notifier".into(),
        condition => format!("`{condition:?}`"),
    }
}

fn delays(retry: Retry) -> String {
    let show = |delay: Duration| match delay.as_secs() {
        0 => format!("{} ms", delay.as_millis()),
        seconds @ 1..120 => format!("{seconds} s"),
        seconds => format!("{} minutes", seconds / 60),
    };
    let describe = |(first, longest)| format!("{}, doubling up to {}", show(first), show(longest));
    retry.delays().map(describe).unwrap_or_default()
}
