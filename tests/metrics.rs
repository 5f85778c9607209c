//! What `/metrics` and `/readyz` say.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use freshet_testbed::{Reply, Service, wait_for};
use serde_json::json;

use crate::support::{World, app, assert_has, deployment, eventually, freshet, manifest, metric};

async fn reaches(service: &Service, series: &str, value: u32) {
    let check = async || {
        let found = metric(service, series).await;
        ensure!(found == Some(value.into()), "it is {found:?}");
        Ok(())
    };
    wait_for(series, check).await.unwrap();
}

async fn scrape(world: &World) -> String {
    let mut all = String::new();
    for service in [&world.stack.cache, &world.stack.fetcher, &world.stack.reconciler] {
        all += &service.admin("/metrics").await.unwrap().1;
    }
    all
}

/// The type and the label names of each metric, by name.
type Families = BTreeMap<String, (String, BTreeSet<String>)>;

/// What a scrape has. A metric with no series is left out.
fn served(scrape: &str) -> Families {
    let mut families = Families::new();
    for family in scrape.split("# TYPE ").skip(1) {
        let mut lines = family.lines();
        let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
        let Some(series) = lines.find(|line| !line.starts_with('#')) else { continue };
        let pairs = series.split(['{', ',']).filter_map(|pair| pair.split_once('='));
        let labels = pairs.map(|(label, _)| label.into()).filter(|label| label != "le");
        let suffix = if kind == "counter" { "_total" } else { "" };
        families.insert(format!("{name}{suffix}"), (kind.into(), labels.collect()));
    }
    families
}

/// What the manual lists for the service with this heading.
fn documented(heading: &str) -> Families {
    let sections = include_str!("../docs/reference/metrics.md").split("\n## ");
    let own = sections.filter(|it| it.starts_with(heading) || it.starts_with("Every service"));
    let family = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let labels = cells[3].split("<br>").filter_map(|label| label.split('`').nth(1));
        (cells[1].trim_matches('`').into(), (cells[2].into(), labels.map(Into::into).collect()))
    };
    own.flat_map(str::lines).filter(|line| line.starts_with("| `")).map(family).collect()
}

#[tokio::test]
async fn a_change_and_a_repair_are_counted_and_timed() {
    let world = World::new().await;
    let (reconciler, own) =
        (&world.stack.reconciler, format!(r#"{{component="{}/app"}}"#, world.namespace));
    world.install("app", "1h", app("one")).await;
    let digest = world.origin.put("/app", app("two"));
    world.invalidate("app").await;
    world.applied("app", &digest).await;
    world.kube.delete(&world.path("configmaps", "app")).await.unwrap();

    reaches(reconciler, &format!("freshet_repairs_total{own}"), 1).await;
    reaches(reconciler, &format!("freshet_component_ready{own}"), 1).await;
    reaches(reconciler, "freshet_change_to_applied_seconds_count", 2).await;
    reaches(reconciler, "freshet_stream_lag_seconds_count", 2).await;
    reaches(&world.stack.fetcher, r#"freshet_fetches_total{outcome="Changed"}"#, 2).await;
    reaches(&world.stack.fetcher, "freshet_fetch_duration_seconds_count", 2).await;
    eventually("as many requests as the audit log has", async || {
        let created = world
            .audit
            .entries()
            .unwrap()
            .into_iter()
            .filter(|entry| entry.verb == "patch" && entry.code == 201);
        created.count() == 2
            && metric(reconciler, r#"freshet_api_requests_total{method="PATCH",code="201"}"#).await
                == Some(2.0)
    })
    .await;

    let (all, rules) =
        (scrape(&world).await, include_str!("../deploy/helm/freshet/files/alerts.yaml"));
    let words = |text: &str| -> BTreeSet<String> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("freshet_"))
            .map(Into::into)
            .collect()
    };
    assert_eq!(
        &words(rules) - &words(&all),
        [].into(),
        "the alerts use metrics that nobody serves"
    );

    let stack = &world.stack;
    for (heading, service) in
        [("Cache", &stack.cache), ("Fetcher", &stack.fetcher), ("Reconciler", &stack.reconciler)]
    {
        let served = served(&service.admin("/metrics").await.unwrap().1);
        let mut documented = documented(heading);
        // These appear only after an event that this test does not cause.
        let rare = [
            "freshet_webhooks_total",
            "freshet_refused_calls_total",
            "freshet_spans_total",
            "freshet_remote_memory_bytes",
            "freshet_budget_used",
            "freshet_notifications_total",
            "freshet_notifier_pending_changes",
            "freshet_notifier_ready",
            "freshet_budget_refusals_total",
        ];
        documented.retain(|name, _| served.contains_key(name) || !rare.contains(&&**name));
        assert_eq!(served, documented, "{heading}");
    }
}

#[tokio::test]
async fn a_change_that_waited_counts_from_when_it_was_published() {
    let world = World::new().await;
    world.install("app", "1s", app("one")).await;
    let (path, sum) = (world.component_path("app"), "freshet_change_to_applied_seconds_sum");
    world.kube.patch(&path, "test", &json!({"spec": {"suspend": true}})).await.unwrap();
    reaches(
        &world.stack.reconciler,
        &format!(r#"freshet_component_suspended{{component="{}/app"}}"#, world.namespace),
        1,
    )
    .await;
    let (before, digest) =
        (metric(&world.stack.reconciler, sum).await.unwrap(), world.origin.put("/app", app("two")));
    world.origin.next_requests("/app", 4).await.unwrap();
    world.kube.patch(&path, "test", &json!({"spec": {"suspend": false}})).await.unwrap();
    world.applied("app", &digest).await;
    assert!(metric(&world.stack.reconciler, sum).await.unwrap() - before > 2.0);
}

#[tokio::test]
async fn a_source_ages_while_it_fails_and_its_series_end_with_the_component() {
    let world = World::new().await;
    let content = manifest(&[deployment("web")]);
    world.install("app", "1s", content.clone()).await;
    let name = format!(r#"component="{}/app""#, world.namespace);
    let labels = format!(r#"{{{name},source_id="{}"}}"#, world.invalidate("app").await.source_id);
    let age = async || {
        metric(&world.stack.fetcher, &format!("freshet_source_age_seconds{labels}")).await.unwrap()
    };
    reaches(&world.stack.fetcher, &format!("freshet_source_interval_seconds{labels}"), 1).await;
    reaches(&world.stack.reconciler, &format!("freshet_component_ready{{{name}}}"), 0).await;

    world.origin.reply("/app", Reply::status(500));
    reaches(
        &world.stack.reconciler,
        &format!(r#"freshet_component_condition{{{name},condition="Fetched"}}"#),
        0,
    )
    .await;
    eventually("the age to grow", async || age().await > 4.0).await;
    world.origin.put("/app", content);
    eventually("the age to fall", async || age().await < 4.0).await;

    world.kube.delete(&world.component_path("app")).await.unwrap();
    eventually("its series to end", async || !scrape(&world).await.contains(&name)).await;
}

#[tokio::test]
async fn readiness_names_what_it_waits_for() {
    let mut world = World::new().await;
    let stack_is_ready = ["ready", "--cache-url", &world.stack.cache.url()].map(str::to_owned);
    let ask = async |more: &[&str]| {
        freshet(
            &stack_is_ready
                .iter()
                .map(String::as_str)
                .chain(more.iter().copied())
                .collect::<Vec<_>>(),
            "",
        )
        .await
    };
    assert_eq!(ask(&["--wait=1m"]).await.success().unwrap(), "ready\n");

    world.stack.fetcher.process.kill();
    reaches(&world.stack.reconciler, r#"freshet_ready{check="fetcher"}"#, 0).await;
    reaches(&world.stack.reconciler, r#"freshet_ready{check="cache"}"#, 1).await;
    let output = ask(&["--admin", &world.stack.reconciler.admin.to_string()]).await;
    assert_eq!((output.code, &*output.stderr), (Some(1), "error: waiting for: fetcher\n"));
    eventually("the cache to miss it", async || {
        ask(&[]).await.stderr.contains("no fetcher is attached")
    })
    .await;

    world.stack.redis.process.kill();
    reaches(&world.stack.cache, r#"freshet_ready{check="store"}"#, 0).await;
    assert_has(ask(&[]).await.stderr, "Redis");
    let silence =
        async || metric(&world.stack.reconciler, "freshet_stream_silence_seconds").await.unwrap();
    eventually("the stream to fall silent", async || silence().await > 1.0).await;
}
