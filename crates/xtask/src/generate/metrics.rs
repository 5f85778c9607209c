//! The page of metrics, from the declarations that the services register.

use freshet_service::metrics::catalog::{DECLARATIONS, Declaration, MetricType, Service};

use super::markdown::{Page, code, join, prose};

const INTRO: &str = "\
Each service serves Prometheus metrics at `/metrics`, on the address of `--admin-listen`. In the
chart, that is port 9090 of each pod. For example, this query finds the
[Components](../concepts.md#component) that are not ready:

```promql
freshet_component_ready == 0 unless freshet_component_suspended == 1
```

`freshet run` serves the metrics of all three services. A counter with labels appears after its
first event. Series with the label `component` disappear when the Component is deleted. Labels other
than `component` and `source_id` have a fixed set of values. Histograms have buckets from 5 ms to 5
minutes.

See also the [example alerts](../../deploy/helm/freshet/files/alerts.yaml), the
[reasons](reasons.md) that appear as outcomes, and [traces and logs](telemetry.md).";

const SOURCE: &str = "[catalog.rs](../../crates/service/src/metrics/catalog.rs)";

pub fn page() -> String {
    let mut page = Page::new("Metrics", INTRO, SOURCE);
    for declarations in DECLARATIONS.chunk_by(|one, next| one.service == next.service) {
        let title = match declarations[0].service {
            Service::All => "Every service".into(),
            service => format!("{service:?}"),
        };
        page.heading(2, &title);
        let rows: Vec<_> = declarations.iter().map(row).collect();
        page.table(["Metric", "Type", "Labels", "Meaning"], &rows);
    }
    page.finish()
}

fn row(Declaration { name, kind, labels, help, .. }: &Declaration) -> [String; 4] {
    let suffix = if *kind == MetricType::Counter { "_total" } else { "" };
    let labels = labels.iter().map(|(label, values)| format!("`{label}`: {}", prose(values)));
    [
        code(&format!("{name}{suffix}")),
        kind.as_str().into(),
        join(labels, "<br>"),
        prose(help) + ".",
    ]
}
