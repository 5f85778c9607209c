//! Commands, with kubeconfigs that log in by OIDC or go through a SOCKS proxy.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use freshet_testbed::{Authority, Origin, Output, Port, Proxy, Reply, Scratch};
use serde_json::{Value, json};

use crate::support::{assert_has, freshet, shared_plane, unsigned_jwt};

/// A kubeconfig for the shared control plane, and the token in it.
async fn kubeconfig() -> (Value, String) {
    let plane = shared_plane().await;
    let text = plane.embedded(&plane.new_user().unwrap()).unwrap();
    let config =
        freshet_manifest::parse(text.as_bytes(), &freshet_manifest::Limits::default()).unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap().into();
    (config, token)
}

async fn status(scratch: &Scratch, config: &Value) -> (Output, PathBuf) {
    let file =
        scratch.write("config", format!("# mine\n{}", freshet_manifest::to_yaml(config))).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let output =
        freshet(&["status", "-n", "kube-public", "--kubeconfig", file.to_str().unwrap()], "").await;
    assert!(!output.stderr.contains("hunter2"), "{output:?}");
    (output, file)
}

#[tokio::test]
async fn a_socks_proxy_is_used_with_and_without_a_password() {
    let (scratch, (mut config, _), server) =
        (Scratch::new().unwrap(), kubeconfig().await, shared_plane().await.address());
    // Only the proxy leads to the server.
    let closed = Port::reserve().unwrap();
    config["clusters"][0]["cluster"]["server"] =
        format!("https://localhost:{}", closed.number()).into();
    for (login, in_url, code) in [
        (None, "", 0),
        (Some(["me", "hunter2@"]), "me:hunter2%40@", 0),
        (Some(["me", "other"]), "me:hunter2@", 1),
    ] {
        let proxy = Proxy::start_socks(server, login).await.unwrap();
        config["clusters"][0]["cluster"]["proxy-url"] =
            format!("socks5://{in_url}{}", proxy.port).into();
        let (output, _) = status(&scratch, &config).await;
        assert_eq!(output.code, Some(code), "{output:?}");
    }
}

#[tokio::test]
async fn an_expired_oidc_token_is_renewed_and_the_new_tokens_are_saved_for_kubectl() {
    let (scratch, (mut config, token), authority) =
        (Scratch::new().unwrap(), kubeconfig().await, Authority::new().unwrap());
    let issuer = Origin::start_tls(&authority).await.unwrap();
    issuer.put(
        "/.well-known/openid-configuration",
        json!({"token_endpoint": issuer.url("/token")}).to_string(),
    );
    let answer = json!({"id_token": token, "refresh_token": "hunter2-next"}).to_string();
    issuer.handle("/token", move |request| {
        let is_client = request.field("client_id") == "cli"
            || request.header("authorization") == Some("Basic Y2xpOmElMkJi");
        let is_valid = is_client
            && [request.field("grant_type"), request.field("refresh_token")]
                == ["refresh_token", "hunter2"];
        if is_valid { Reply::ok(&*answer) } else { Reply { status: 400, ..Reply::ok("hunter2") } }
    });
    let expired = unsigned_jwt(&json!({"exp": 1}));
    let mut with = |secret: &str, refresh_token: &str| {
        let settings = json!({
            "idp-issuer-url": issuer.url("/"),
            "idp-certificate-authority-data": BASE64_STANDARD.encode(authority.pem()),
            "client-id": "cli",
            "client-secret": secret,
            "id-token": expired,
            "refresh-token": refresh_token,
        });
        config["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": settings}});
        config.clone()
    };
    for secret in ["", "a+b"] {
        let before = with(secret, "hunter2");
        let (output, file) = status(&scratch, &before).await;
        assert_eq!((output.code, issuer.take_log().len()), (Some(0), 2), "{output:?}");
        let expected = freshet_manifest::to_yaml(&before)
            .replace(&expired, &token)
            .replace("hunter2", "hunter2-next");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("# mine\n{expected}"));
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        freshet(&["status", "-n", "kube-public", "--kubeconfig", file.to_str().unwrap()], "")
            .await
            .success()
            .unwrap();
        assert_eq!(issuer.take_log().len(), 0);
    }
    let (output, _) = status(&scratch, &with("", "hunter2-used")).await;
    assert_has(
        output.stderr,
        "cannot be renewed: the issuer answered 400 Bad Request; log in again",
    );
}

/// So kubelogin and the clouds' plugins log in.
#[tokio::test]
async fn a_credential_plugin_is_run() {
    let (scratch, (mut config, token)) = (Scratch::new().unwrap(), kubeconfig().await);
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
    let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()], "interactiveMode": "IfAvailable"});
    config["users"][0]["user"] = json!({"exec": exec});
    let (output, _) = status(&scratch, &config).await;
    assert_eq!(output.code, Some(0), "{output:?}");
}
