//! Buckets on a real S3 server.

use freshet_proto::v1::invalidate_request::Target;
use freshet_testbed::S3Server;
use serde_json::{Value, json};

use crate::support::{
    World, app, assert_has, config_map, digest_of, manifest, refusal, rendered, tgz,
};

fn bucket(server: &S3Server, prefix: &str) -> Value {
    let bucket = json!({"url": format!("s3://{}/{prefix}", S3Server::BUCKET), "endpoint": server.endpoint()});
    json!({"source": {"bucket": bucket, "secretRef": {"name": "login"}, "interval": "1s"}})
}

fn keys(secret: &str) -> Value {
    json!({"accesskey": S3Server::ACCESS_KEY, "secretkey": secret})
}

#[tokio::test]
async fn a_folder_of_a_bucket_is_followed_and_an_object_is_read_by_its_name() {
    let (server, world) = tokio::join!(S3Server::start(), World::new());
    let (server, other) = (server.unwrap(), manifest(&[config_map("other", "x")]));
    let odd = "a b/c+d&e=~é%41.yaml";
    server.put("team/app/app.yaml", app("one")).await.unwrap();
    server.put(&format!("team/app/{odd}"), &*other).await.unwrap();
    server.put("team/app-2/app.yaml", app("of a neighbour")).await.unwrap();
    server.put("team/release.tgz", tgz(&[("deploy/app.yaml", &app("packed"))])).await.unwrap();

    world.secret("login", &keys("hunter2-wrong")).await;
    world.declare("app", &bucket(&server, "team/app")).await;
    assert_has(world.condition("app", "Fetched", "Unauthorized").await, "the secret key is wrong");
    world.secret("login", &keys(S3Server::SECRET_KEY)).await;
    world.applied("app", &digest_of(&[("app.yaml", &app("one")), (odd, &other)]).await).await;

    server.put("team/app/app.yaml", app("two")).await.unwrap();
    world.delivers("app", "two").await;
    server.delete(&format!("team/app/{odd}")).await.unwrap();
    world.gone(&world.path("configmaps", "other")).await;
    let audit = world.settle("app").await;
    server.delete("team/app/app.yaml").await.unwrap();
    assert_has(world.condition("app", "Fetched", "NotFound").await, "has no objects");
    assert_eq!(audit.managed_writes().unwrap(), [""; 0]);
    let by_url = freshet_proto::v1::InvalidateRequest {
        target: Some(Target::Url("s3://manifests/team/app".into())),
        ..Default::default()
    };
    let answer = world.cache().invalidate(by_url, std::time::Duration::from_mins(1)).await.unwrap();
    assert_has(&answer.results[0].error, "NotFound");
    assert!(!world.logs().contains("hunter2"));

    let as_in_a_shell = json!({"AWS_ACCESS_KEY_ID": S3Server::ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": S3Server::SECRET_KEY});
    let mut archive = bucket(&server, "team/release.tgz");
    archive["path"] = "deploy".into();
    assert_eq!(rendered(&archive, &as_in_a_shell).await, ["app=packed"]);
    assert_eq!(
        rendered(&bucket(&server, "team/app-2/app.yaml"), &as_in_a_shell).await,
        ["app=of a neighbour"]
    );
    for (field, value, cause) in [
        ("url", "s3://absent", "the bucket does not exist"),
        ("endpoint", "127.0.0.1:1", "endpoint must be a URL"),
    ] {
        let mut wrong = archive.clone();
        wrong["source"]["bucket"][field] = value.into();
        assert_has(refusal(&wrong, &as_in_a_shell, &[]).await, cause);
    }
    assert_has(refusal(&archive, &json!({"accessKey": "hunter2"}), &[]).await, "accesskey");
    archive["source"]["secretRef"] = Value::Null;
    assert_has(
        refusal(&archive, &json!({}), &[]).await,
        "needs the rights to list and to get objects",
    );
    assert_has(
        refusal(&bucket(&server, ""), &as_in_a_shell, &["--max-files=2"]).await,
        "more than 2 objects (--max-files)",
    );
}
