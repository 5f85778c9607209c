//! A release that is published again is held, looked at, approved, and undone.

use anyhow::{Result, ensure};

use super::{Demo, NAMESPACE, heading};

const PATH: &str = "/shop/v2.3.0/components.yaml";
const SETTINGS: &str = "/api/v1/namespaces/freshet-system/configmaps/shop";

fn release(payments: &str, key: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: shop}}, data: {{payments: {payments}}}}}\n---\n\
         {{apiVersion: v1, kind: Secret, metadata: {{name: shop}}, stringData: {{key: {key}}}}}\n"
    )
}

pub async fn play(demo: &Demo) -> Result<()> {
    let shop = format!("shop -n {NAMESPACE}");
    let pays_at = async |host: &str| {
        let found = demo.kube.get(SETTINGS).await?["data"]["payments"].take();
        ensure!(found == host, "payments go to {found}");
        Ok(())
    };
    heading("A release whose every digest needs an approval");
    demo.origin.put(PATH, release("pay.example.com", "first"));
    demo.freshet(3, &format!("create {shop} {} --require-approval --wait", demo.origin.url(PATH)))
        .await?;
    demo.freshet(0, &format!("approve {shop} --wait")).await?;

    heading(
        "Someone publishes other bytes as the same v2.3.0. They wait, and the pipeline is told",
    );
    let digest = demo.origin.put(PATH, release("pay.example.net", "second"));
    demo.freshet(3, &format!("invalidate {shop} --wait")).await?;
    demo.kubectl(
        &[
            "-n",
            NAMESPACE,
            "get",
            "events",
            "--field-selector=reason=Republished,involvedObject.name=shop",
        ],
        "",
    )
    .await?;
    let diff = demo.freshet(1, &format!("diff {shop}")).await?;
    ensure!(diff.contains("+ pay.example.net") && !diff.contains("second"), "that diff is wrong");
    pays_at("pay.example.com").await?;
    demo.freshet(0, &format!("approve {shop} {} --wait", &digest[..19])).await?;
    pays_at("pay.example.net").await?;

    heading("That was a mistake. The origin has lost the old bytes, and Redis is emptied too");
    demo.stack.redis.command(&["FLUSHALL"]).await?;
    demo.freshet(0, &format!("rollback {shop} --wait")).await?;
    pays_at("pay.example.com").await?;
    demo.freshet(0, &format!("history {shop}")).await?;
    demo.freshet(0, &format!("status {shop}")).await.map(drop)
}
