//! Each scene checks what it shows, so the demo fails if the product does.

use anyhow::{Context, Result, ensure};
use freshet_testbed::{Jaeger, Reply};

use super::{Demo, NAMESPACE, RELEASE, heading};

const COMPONENT: &str = "/apis/freshet.dev/v1alpha1/namespaces/freshet-system/components/greeter";
const GREETING: &str = "/api/v1/namespaces/greeter/configmaps/greeting";

fn release(greeting: &str) -> String {
    include_str!("release.yaml").replace("GREETING", greeting)
}

/// Returns the release as it last stood.
pub async fn play(demo: &Demo) -> Result<String> {
    install(demo).await?;
    republish(demo).await?;
    rest(demo).await?;
    lying_etag(demo).await
}

async fn install(demo: &Demo) -> Result<()> {
    heading("A Component installs release v1.0.0, which has a typo");
    demo.origin.put(RELEASE, release("Helo, world"));
    let url = demo.origin.url(RELEASE);
    let component = format!(
        "apiVersion: freshet.dev/v1alpha1\nkind: Component\nmetadata: {{name: greeter, namespace: {NAMESPACE}}}\n\
         spec:\n  source:\n    http: {{url: \"{url}\"}}\n    interval: 1s\n  targetNamespace: greeter\n"
    );
    println!("{component}");
    demo.kubectl(&["apply", "-f", "-"], &component).await?;
    demo.kubectl(&["-n", NAMESPACE, "wait", "--for=condition=Applied", "component/greeter"], "")
        .await?;
    demo.kubectl(&["-n", NAMESPACE, "get", "components"], "").await?;
    show_greeting(demo, "Helo, world").await
}

async fn republish(demo: &Demo) -> Result<()> {
    heading("The release is corrected: the same URL, the same version, new bytes");
    let audit = demo.audit.from_now();
    let digest = demo.origin.put(RELEASE, release("Hello, world"));
    demo.wait_until(COMPONENT, |component| {
        component["status"]["appliedRevision"]["digest"] == *digest
    })
    .await?;
    show_greeting(demo, "Hello, world").await?;
    println!(
        "Objects written, by the API server's audit log: {}",
        audit.managed_writes()?.join(", ")
    );
    Ok(())
}

async fn rest(demo: &Demo) -> Result<()> {
    heading("Nothing changes, so nothing is sent");
    demo.origin.next_requests(RELEASE, 1).await?;
    let audit = demo.audit.from_now();
    let polls: Vec<_> =
        demo.origin.next_requests(RELEASE, 3).await?.iter().map(|poll| poll.status).collect();
    let requests = audit.requests()?;
    println!("The origin answered {polls:?}. Requests to Kubernetes: {}", requests.len());
    ensure!(polls == [304; 3] && requests.is_empty(), "it was not silent: {requests:?}");
    Ok(())
}

async fn lying_etag(demo: &Demo) -> Result<String> {
    heading("The bytes change again, but the origin keeps its old ETag");
    let polls = demo.origin.log(RELEASE);
    let etag = polls
        .last()
        .and_then(|poll| poll.request.header("if-none-match"))
        .unwrap_or_default()
        .to_owned();
    // One object is changed, one is dropped and one is added, so that the trace shows each.
    let changed = release("Hello again")
        .replace("kind: Role\nmetadata:\n  name: greeter", "kind: Role\nmetadata:\n  name: reader");
    let served = changed.clone();
    demo.origin.handle(RELEASE, move |request| Reply::tagged(request, &etag, served.clone()));
    demo.origin.next_requests(RELEASE, 2).await?;
    show_greeting(demo, "Hello, world").await?;
    println!("Polls cannot see that. The hourly full download would, and so does this:");
    let answer = demo.freshet(0, &format!("invalidate -n {NAMESPACE} greeter")).await?;
    show_greeting(demo, "Hello again").await?;
    let (trace, jaeger) =
        (answer.split_once("trace: ").context("it named no trace")?.1.trim(), demo.jaeger.url());
    let spans = Jaeger::read_back(&jaeger, trace, "reconcile").await?;
    println!("That is one trace of {spans} spans, in all three services: {jaeger}/trace/{trace}");
    Ok(changed)
}

async fn show_greeting(demo: &Demo, expected: &str) -> Result<()> {
    demo.wait_until(GREETING, |map| map["data"]["greeting"] == expected).await?;
    demo.kubectl(
        &["-n", "greeter", "get", "configmap", "greeting", "-o", "jsonpath={.data.greeting}"],
        "",
    )
    .await
}
