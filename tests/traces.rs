//! Trace context passes through gRPC and the change log.

use std::collections::BTreeSet;

use freshet_testbed::Collector;

use crate::support::{Flags, World, app, eventually, grpcurl};

#[tokio::test]
async fn one_trace_runs_from_the_caller_through_all_three_services() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    const CALLER: &str = "b7ad6b7169203331";
    let collector = Collector::start().await.unwrap();
    let world = World::with(Flags { variables: &collector.variables(), ..Flags::default() }).await;
    world.install("app", "1h", app("one")).await;
    world.origin.put("/app", app("two"));

    let flags = ["-H", &format!("traceparent: 00-{TRACE}-{CALLER}-01"), "-d", r#"{"all": true}"#];
    grpcurl(&world.stack.cache, &flags, "freshet.v1.CacheService/Invalidate")
        .await
        .success()
        .unwrap();

    let trace =
        || collector.spans().into_iter().filter(|span| span.trace_id == TRACE).collect::<Vec<_>>();
    let steps = [
        "freshet-cache freshet.v1.CacheService/Invalidate",
        "freshet-fetcher fetch",
        "freshet-fetcher download",
        "freshet-cache freshet.v1.CacheService/Publish",
        "freshet-cache freshet.v1.CacheService/ReadBlob",
        "freshet-reconciler reconcile",
        "freshet-reconciler render",
        "freshet-reconciler apply object",
    ];
    eventually("a span for each step", async || {
        let seen: BTreeSet<_> =
            trace().iter().map(|span| format!("{} {}", span.service, span.name)).collect();
        steps.iter().all(|step| seen.contains(*step))
    })
    .await;
    let spans = trace();
    assert!(
        spans.iter().all(|span| span.parent_id == CALLER
            || spans.iter().any(|parent| parent.id == span.parent_id))
    );
}
