//! What a Notifier may say, read and dial, and how its status names a mistake.

use freshet_testbed::Origin;
use serde_json::json;

use super::{BROKEN, accepted, declare, notifier, pending, ready, start};
use crate::support::{assert_has, shared_plane};
use crate::tenants::grant;

#[tokio::test]
async fn the_api_server_refuses_a_notifier_that_cannot_work() {
    let kube = shared_plane().await.admin().unwrap();
    let (url, host) = (json!({"url": "http://localhost/"}), json!({"secretRef": {"name": "s"}}));
    for (spec, words) in [
        (json!({}), "set exactly one of"),
        (json!({"webhook": url, "slack": url}), "set exactly one of"),
        (json!({"teams": {}}), "set url, or a secretRef"),
        (json!({"webhook": {"url": "file:///hook"}}), "spec.webhook.url"),
        (json!({"github": {}}), "secretRef"),
        (json!({"gitlab": host, "events": ["Drifted"]}), "a commit status cannot show"),
        (json!({"webhook": url, "events": ["Deleted"]}), "Unsupported value"),
    ] {
        let error = kube.apply(&notifier("default", "refused", &spec)).await.unwrap_err();
        assert_has(format!("{error:#}"), words);
    }
}

#[tokio::test]
async fn a_tenant_reads_only_what_its_account_may_and_loses_nothing_meanwhile() {
    let (world, receiver) = start().await;
    let tenant = world.new_namespace("tenant").await;
    let name = format!("{tenant}/team");
    world.declare(&format!("{tenant}/app"), &json!({"source": {"inline": BROKEN}})).await;
    world.secret("hook", &json!({"address": receiver.url("/stolen")})).await;
    let with_secret = async |secret| {
        let spec = json!({"serviceAccountName": "teller", "slack": {"secretRef": secret}});
        world.create(notifier(&tenant, "team", &spec)).await;
    };

    with_secret(json!({"name": "hook", "namespace": world.namespace})).await;
    ready(&world, &name, "ReferenceNotAllowed").await;
    with_secret(json!({"name": "hook"})).await;
    assert_has(ready(&world, &name, "Forbidden").await, &format!("{tenant}:teller"));
    grant(&world, &tenant, "teller", &["secrets"]).await;
    ready(&world, &name, "NotFound").await;
    let secret = format!("{tenant}/hook");
    world.secret(&secret, &json!({"address": "not a URL"})).await;
    ready(&world, &name, "InvalidCredentials").await;
    // Only 127.0.0.1 is allowed.
    let refused = Origin::start_on([127, 0, 0, 2].into()).await.unwrap();
    world.secret(&secret, &json!({"address": refused.url("/")})).await;
    assert_has(ready(&world, &name, "AddressRefused").await, "--allow-cidr");
    pending(&world, &name, 1).await;

    world.secret(&secret, &json!({"address": receiver.url("/own")})).await;
    accepted(&receiver, "/own", 1).await;
    ready(&world, &name, "Ready").await;
    assert!(receiver.log("/stolen").is_empty() && refused.log("/").is_empty());
}

#[tokio::test]
async fn a_tenant_has_twenty_notifiers_and_a_trusted_namespace_more() {
    let (world, receiver) = start().await;
    let tenant = world.new_namespace("tenant").await;
    let spec = json!({"events": ["Republished"], "webhook": {"url": receiver.url("/")}});
    for name in [format!("{tenant}/app"), "app".into()] {
        world.declare(&name, &json!({"source": {"inline": BROKEN}})).await;
    }
    for n in 0..=20 {
        world.create(notifier(&tenant, &format!("n{n:02}"), &spec)).await;
        declare(&world, &format!("n{n:02}"), &spec).await;
    }
    ready(&world, "n20", "Ready").await;
    assert_has(ready(&world, &format!("{tenant}/n20"), "LimitExceeded").await, "20 Notifiers");
    world.kube.delete(&super::path(&world, &format!("{tenant}/n00"))).await.unwrap();
    ready(&world, &format!("{tenant}/n20"), "Ready").await;
}
