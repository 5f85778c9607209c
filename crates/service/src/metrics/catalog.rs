//! The declaration of every metric that Freshet serves. This module is not part of the crate's API.
//!
//! A service registers a metric with the name and the help text from here. docs/reference/metrics.md
//! is made from the same declarations, so run `cargo xtask generate` after a change.

pub use prometheus_client::metrics::MetricType;

use self::MetricType::{Counter, Gauge, Histogram};
use self::Service::{All, Cache, Fetcher, Reconciler};

/// One metric.
#[non_exhaustive]
pub struct Declaration {
    /// The name. A counter's series add `_total` to it.
    pub name: &'static str,
    pub kind: MetricType,
    pub service: Service,
    /// Each label's name, and a description of its values.
    pub labels: &'static [(&'static str, &'static str)],
    /// The HELP text. The registry adds the last full stop.
    pub help: &'static str,
}

/// The service that serves a metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Service {
    Fetcher,
    Cache,
    Reconciler,
    All,
}

/// Defines a constant for each metric, and [`DECLARATIONS`].
macro_rules! metrics {
    ($($constant:ident { $($field:ident: $value:expr,)+ })+) => {
        $(pub const $constant: Declaration = Declaration { $($field: $value),+ };)+

        /// Every metric.
        pub const DECLARATIONS: &[Declaration] = &[$($constant),+];
    };
}

const COMPONENT: (&str, &str) = ("component", "namespace/name");
const NOTIFIER: (&str, &str) = ("notifier", "namespace/name");
const SOURCE_ID: (&str, &str) = ("source_id", "the id of the source");
const TENANT: (&str, &str) = ("tenant", "a namespace that is not trusted");
const BUDGET: (&str, &str) = (
    "budget",
    "`stored_bytes`, `components`, `includes`, `fetches_per_minute` or `render_seconds`",
);

metrics! {
    FETCHES {
        name: "freshet_fetches",
        kind: Counter,
        service: Fetcher,
        labels: &[(
            "outcome",
            "`Changed`, `Unchanged` (the same bytes were downloaded), `NotModified` (nothing was \
             downloaded), or the reason of a failed fetch",
        )],
        help: "Fetches of sources, by outcome",
    }
    FETCH_DURATION {
        name: "freshet_fetch_duration_seconds",
        kind: Histogram,
        service: Fetcher,
        labels: &[],
        help: "The duration of a fetch, including the publish to the cache",
    }
    SOURCE_AGE {
        name: "freshet_source_age_seconds",
        kind: Gauge,
        service: Fetcher,
        labels: &[COMPONENT, SOURCE_ID],
        help: "The time since the origin last confirmed the source's content. Before the first \
               confirmation, the time since this fetcher began to track the source",
    }
    SOURCE_INTERVAL {
        name: "freshet_source_interval_seconds",
        kind: Gauge,
        service: Fetcher,
        labels: &[COMPONENT, SOURCE_ID],
        help: "The polling interval of the source. A source is stale if its age is much larger \
               than this interval",
    }
    SOURCES_SLOWED {
        name: "freshet_sources_slowed",
        kind: Gauge,
        service: Fetcher,
        labels: &[("flag", "`--max-poll-rate` or `--min-interval`")],
        help: "How many sources this flag keeps from being polled at their interval",
    }

    PUBLISHES {
        name: "freshet_publishes",
        kind: Counter,
        service: Cache,
        labels: &[("outcome", "`Changed`, `Unchanged`, `Conflict` or `Failed`")],
        help: "Publish calls from fetchers, by outcome",
    }
    WEBHOOKS {
        name: "freshet_webhooks",
        kind: Counter,
        service: Cache,
        labels: &[("outcome", "`Accepted`, `Ignored`, `Refused`, `Malformed` or `Unavailable`")],
        help: "Webhook requests that the cache received, by outcome",
    }

    COMPONENT_READY {
        name: "freshet_component_ready",
        kind: Gauge,
        service: Reconciler,
        labels: &[COMPONENT],
        help: "1 if the Component is Ready, otherwise 0",
    }
    COMPONENT_SUSPENDED {
        name: "freshet_component_suspended",
        kind: Gauge,
        service: Reconciler,
        labels: &[COMPONENT],
        help: "1 if the Component is suspended, otherwise 0",
    }
    COMPONENT_CONDITION {
        name: "freshet_component_condition",
        kind: Gauge,
        service: Reconciler,
        labels: &[
            COMPONENT,
            ("condition", "`Fetched`, `Applied`, `Healthy`, `Drifted`, `Pruned` or `UpToDate`"),
        ],
        help: "1 if the condition is True, otherwise 0. A condition that is absent from the status \
               has no series",
    }
    REPAIRS {
        name: "freshet_repairs",
        kind: Counter,
        service: Reconciler,
        labels: &[COMPONENT],
        help: "Repairs of objects that had drifted",
    }
    REPUBLISHED {
        name: "freshet_republished",
        kind: Counter,
        service: Reconciler,
        labels: &[COMPONENT],
        help: "How often the source had new bytes under the same exact version",
    }
    OBJECTS_WRITTEN {
        name: "freshet_objects_written",
        kind: Counter,
        service: Reconciler,
        labels: &[(
            "outcome",
            "`Created`, `Configured`, `Repaired`, `Deleted`, or a reason of `status.failures`",
        )],
        help: "Writes of managed objects, by outcome",
    }
    CHANGE_TO_APPLIED {
        name: "freshet_change_to_applied_seconds",
        kind: Histogram,
        service: Reconciler,
        labels: &[],
        help: "The time from a change until every object is written. The time starts when new \
               bytes are published, or when the reconciler sees another kind of change. It \
               includes time spent suspended or waiting for a dependency",
    }
    STREAM_LAG {
        name: "freshet_stream_lag_seconds",
        kind: Histogram,
        service: Reconciler,
        labels: &[],
        help: "The time from a publish to the cache until the reconciler receives the change. It \
               compares the clocks of two machines",
    }
    STREAM_SILENCE {
        name: "freshet_stream_silence_seconds",
        kind: Gauge,
        service: Reconciler,
        labels: &[],
        help: "The time since the reconciler last received a change or a bookmark from the cache",
    }
    API_REQUESTS {
        name: "freshet_api_requests",
        kind: Counter,
        service: Reconciler,
        labels: &[
            ("method", "the HTTP method, or `WATCH`"),
            ("code", "the HTTP status code, or `none` if there was no response"),
        ],
        help: "Requests to the Kubernetes API server",
    }
    API_REQUEST_DURATION {
        name: "freshet_api_request_duration_seconds",
        kind: Histogram,
        service: Reconciler,
        labels: &[],
        help: "The time from a request until the API server's response begins",
    }
    REMOTE_MEMORY {
        name: "freshet_remote_memory_bytes",
        kind: Gauge,
        service: Reconciler,
        labels: &[("namespace", "a namespace that is not trusted, and delivers to other clusters")],
        help: "The estimated memory for the namespace's other clusters, which `--max-remote-memory` \
               limits",
    }
    STORAGE_RESTORES {
        name: "freshet_storage_restores",
        kind: Counter,
        service: Reconciler,
        labels: &[("outcome", "`Restored`, or `Unknown` if the API server could not rule a restore out")],
        help: "Times that a cluster's etcd went back to an earlier state, so that the reconciler \
               read that cluster again. The clusters of tenants are not counted",
    }
    BUDGET_USED {
        name: "freshet_budget_used",
        kind: Gauge,
        service: Reconciler,
        labels: &[TENANT, BUDGET],
        help: "How much of a budget the namespace uses",
    }
    BUDGET_LIMIT {
        name: "freshet_budget_limit",
        kind: Gauge,
        service: Reconciler,
        labels: &[BUDGET],
        help: "The budget of each namespace that is not trusted",
    }
    BUDGET_SLOWED {
        name: "freshet_budget_sources_slowed",
        kind: Gauge,
        service: Reconciler,
        labels: &[("flag", "`--budget-fetches`")],
        help: "How many sources of tenants this flag keeps from being polled at their interval. A \
               source counts once for each Component that uses it",
    }
    BUDGET_REFUSALS {
        name: "freshet_budget_refusals",
        kind: Counter,
        service: Reconciler,
        labels: &[TENANT, BUDGET],
        help: "How often work was refused because it would exceed a budget. Each retry counts",
    }
    NOTIFICATIONS {
        name: "freshet_notifications",
        kind: Counter,
        service: Reconciler,
        labels: &[(
            "outcome",
            "`Sent` or `Failed` for each attempt, `Dropped` for each change that was given up, or \
             `Skipped` for a commit on another Git host",
        )],
        help: "What came of the messages of all Notifiers",
    }
    NOTIFIER_READY {
        name: "freshet_notifier_ready",
        kind: Gauge,
        service: Reconciler,
        labels: &[NOTIFIER],
        help: "1 if this reconciler can deliver the Notifier's messages, otherwise 0",
    }
    NOTIFIER_PENDING {
        name: "freshet_notifier_pending_changes",
        kind: Gauge,
        service: Reconciler,
        labels: &[NOTIFIER],
        help: "The changes that this reconciler has yet to deliver to the Notifier's receiver",
    }
    LEADER {
        name: "freshet_leader",
        kind: Gauge,
        service: Reconciler,
        labels: &[("shard", "the value of `--shard`, or empty")],
        help: "1 if this reconciler is the leader of its shard, otherwise 0. Only the leader writes",
    }

    READY {
        name: "freshet_ready",
        kind: Gauge,
        service: All,
        labels: &[("check", "a name that `/readyz` uses, such as `store`, `cache` or `fetcher`")],
        help: "1 if the readiness check passes, otherwise 0",
    }
    REFUSED_CALLS {
        name: "freshet_refused_calls",
        kind: Counter,
        service: All,
        labels: &[("outcome", "`NoToken`, `UnknownToken` or `Forbidden`")],
        help: "gRPC calls that were refused because the token was missing, unknown or not allowed \
               to make the call",
    }
    SPANS {
        name: "freshet_spans",
        kind: Counter,
        service: All,
        labels: &[("outcome", "`Exported` or `Lost`")],
        help: "Trace spans that the service tried to export, by outcome. Spans that a full queue \
               drops are not counted",
    }
}
