//! Who can use the page, and what a user with few rights or no connection sees.

use std::os::unix::fs::PermissionsExt;

use freshet_testbed::{Proxy, Scratch, Ui, wait_for};
use serde_json::json;

use super::{own_list, page_of, start};
use crate::support::{
    Flags, World, app, assert_has, deployment, eventually, freshet, manifest, shared_plane,
};

#[tokio::test]
async fn it_listens_only_on_loopback() {
    // The address is refused before anything is bound.
    let refused = freshet(&["ui", "--no-open", "--listen", "0.0.0.0:0"], "").await;
    assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
    assert_has(refused.stderr, "0.0.0.0:0 is not a loopback address");
    let refused = freshet(&["ui", "--jaeger-url", "javascript:alert(1)"], "").await;
    assert_has(refused.stderr, "expected an http or https URL");
}

#[tokio::test]
async fn only_the_token_opens_the_page_and_only_the_page_can_act() {
    let (world, scratch) = (World::new().await, Scratch::new().unwrap());
    world.install("app", "1h", app("one")).await;
    let opener = scratch.write("xdg-open", "#!/bin/sh\necho \"$1\" > \"$0.url\"\n").unwrap();
    std::fs::set_permissions(&opener, PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = world.command("ui");
    command.env("PATH", scratch.path());
    let ui = Ui::start(command).await.unwrap();

    let read = async || {
        let line = std::fs::read_to_string(opener.with_extension("url"))?;
        anyhow::ensure!(line.ends_with('\n'), "the line is not complete");
        Ok(line.trim_end().to_owned())
    };
    let for_browser = wait_for("the browser's URL", read).await.unwrap();
    let exchange = ui.client.get(&for_browser).send().await.unwrap();
    assert_eq!(
        (exchange.status().as_u16(), exchange.headers()["location"].as_bytes()),
        (303, &b"/"[..])
    );
    assert_has(exchange.headers()["set-cookie"].to_str().unwrap(), "; HttpOnly; SameSite=Strict");
    assert_eq!(ui.client.get(&for_browser).send().await.unwrap().status(), 401);

    let suspend = format!("{}/actions/suspend", page_of(&world, "app"));
    let review = ui.get(&suspend).await.unwrap();
    let form = format!("seen={}", review.after(r#"name="seen" value=""#, "\"").unwrap());
    let (cookie, origin) = (("cookie", &*ui.cookie), ("origin", &*ui.origin));
    for (method, path, headers, status) in [
        ("GET", "/", vec![], 401),
        ("GET", "/assets/live.js", vec![], 401),
        ("GET", "/", vec![("accept", "text/event-stream")], 401),
        ("GET", "/?token=wrong", vec![], 401),
        ("GET", "/", vec![cookie, ("host", "rebound.test")], 403),
        ("POST", &suspend, vec![origin], 401),
        ("POST", &suspend, vec![cookie], 403),
        ("POST", &suspend, vec![cookie, ("origin", "http://127.0.0.1:1")], 403),
        ("GET", "/no/such/page", vec![cookie], 404),
        ("GET", &format!("{suspend}?{form}"), vec![cookie], 200),
    ] {
        let request = ui.client.request(method.parse().unwrap(), format!("{}{path}", ui.origin));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        let response = request.body(form.clone()).send().await.unwrap();
        assert_eq!(response.status(), status, "{method} {path} {headers:?}");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(
            policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
            "{policy}"
        );
    }
    assert!(world.get("app").await["spec"]["suspend"].is_null());
    ui.confirm(&review).await.unwrap();
    assert_eq!(world.get("app").await["spec"]["suspend"], true);
}

#[tokio::test]
async fn what_the_user_may_not_see_is_left_out_with_a_note() {
    let plane = shared_plane().await;
    let world = World::on(&plane, Flags::default()).await;
    let namespace = &world.namespace;
    world.kubectl("create serviceaccount reader").await;
    let token = world.kubectl("create token reader").await;
    let kubeconfig = plane.kubeconfig_for(&world.unique("reader"), token.trim()).unwrap();
    let as_reader = format!("--kubeconfig {}", kubeconfig.display());
    let grant = async |resources: &str| {
        let role = resources.replace(',', "-");
        world
            .kubectl(&format!("create role {role} --verb=get,list,watch --resource={resources}"))
            .await;
        world
            .kubectl(&format!(
                "create rolebinding {role} --role={role} --serviceaccount={namespace}:reader"
            ))
            .await;
    };
    let nothing = start(&world, &as_reader).await.get("/").await.unwrap().text();
    assert_has(
        &nothing,
        &format!("You may not list Components in all namespaces, nor in {namespace}"),
    );
    assert!(!nothing.contains("No Components yet"), "{nothing}");

    grant("components").await;
    let may_list = async || world.freshet(&format!("status {as_reader}"), "").await.code == Some(0);
    eventually("the Role", may_list).await;
    let ui = start(&world, &as_reader).await;
    let empty = ui.get("/").await.unwrap().text();
    for part in [
        "No Components yet",
        "freshet create app",
        &as_reader,
        &format!("shows only those in {namespace}"),
        "not list ComponentSets",
    ] {
        assert_has(&empty, part);
    }

    world.install("app", "1h", app("one") + "---\n" + &manifest(&[deployment("web")])).await;
    let page = ui.shows(&page_of(&world, "app"), "Revision 1").await.unwrap();
    assert_eq!(page.status, 200);
    assert_has(
        page.text(),
        "The objects cannot be shown: you may not get the Secrets in namespace",
    );
    assert_has(page.text(), "Events cannot be shown: events is forbidden");

    // The rights are those of one namespace, so no list of all namespaces is allowed.
    grant("secrets,deployments").await;
    let page = ui.shows(&page_of(&world, "app"), "Deployment web Progressing").await.unwrap();
    assert_has(page.text(), "ConfigMap app Unknown Configmaps is forbidden");
    assert_has(page.text(), "may be left out: pods is forbidden");

    let review = ui.get(&page.link(&["/suspend"]).unwrap()).await.unwrap();
    assert_has(ui.confirm(&review).await.unwrap().text(), r#"cannot patch resource "components""#);
}

#[tokio::test]
async fn it_watches_and_does_not_poll_and_says_when_the_cluster_is_out_of_reach() {
    let plane = shared_plane().await;
    let world = World::on(&plane, Flags::default()).await;
    world.install("app", "1s", manifest(&[deployment("web")])).await;
    let proxy = Proxy::start(plane.address()).await.unwrap();
    let user = plane.new_user_at(proxy.port.address()).unwrap();
    let ui = start(&world, &format!("--kubeconfig {}", user.kubeconfig.display())).await;

    let mut list = ui.stream(&own_list(&world)).await.unwrap();
    let mut page = ui.stream(&page_of(&world, "app")).await.unwrap();
    page.until("Deployment").await.unwrap();
    // Each answer of the cache renews the page, a few seconds after the one before.
    let mut confirmed =
        async || page.until("polled every").await.unwrap().after("datetime=\"", "\"");
    let is_quiet = async || {
        let (audit, first) = (user.audit.from_now(), confirmed().await);
        while confirmed().await == first {}
        let requests = audit.requests()?;
        anyhow::ensure!(requests.is_empty(), "it asks for {requests:?}");
        Ok(())
    };
    wait_for("a time with no request", is_quiet).await.unwrap();

    proxy.down();
    list.until("Connection lost").await.unwrap();
    world.declare("later", &json!({"source": {"inline": app("two")}})).await;
    proxy.cut();
    list.until(">later<").await.unwrap();
    let is_back = async || !ui.get("/").await.unwrap().html.contains("does not answer");
    eventually("the notice to go", is_back).await;
}
