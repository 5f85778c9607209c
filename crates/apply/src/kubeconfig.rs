//! Makes an untrusted kubeconfig safe to use. No I/O.
//!
//! Only the server's address and inline credentials are kept. A field that would run a program or
//! read a file is refused. No error quotes a value.

use freshet_manifest::Limits;
use freshet_reason::Reason;
use freshet_service::address_guard::AddressGuard;
use kube::config::Kubeconfig;
use serde_json::{Map, Value, json};

use crate::Failure;

const ALLOWED_CLUSTER_FIELDS: [&str; 3] =
    ["server", "certificate-authority-data", "tls-server-name"];
const ALLOWED_USER_FIELDS: [&str; 3] = ["token", "client-certificate-data", "client-key-data"];
const IGNORED: [&str; 2] = ["extensions", "disable-compression"];
const REFUSED: [(&str, &[&str]); 3] = [
    ("runs a program", &["exec", "auth-provider"]),
    ("reads a file", &["certificate-authority", "client-certificate", "client-key", "tokenFile"]),
    (
        "is not supported",
        &[
            "insecure-skip-tls-verify",
            "proxy-url",
            "username",
            "password",
            "as",
            "as-uid",
            "as-groups",
            "as-user-extra",
        ],
    ),
];

pub fn invalid(why: impl std::fmt::Display) -> Failure {
    Failure::with_reason(Reason::InvalidKubeConfig, format!("the kubeconfig {why}"))
}

/// Returns a kubeconfig with only the current context, and only the allowed fields.
pub fn sanitize(bytes: &[u8], guard: &AddressGuard) -> Result<Kubeconfig, Failure> {
    let limits = Limits { alias_bytes: 1 << 20, parsed_bytes: 16 << 20, ..Limits::default() };
    let all = freshet_manifest::parse(bytes, &limits).map_err(|_| invalid("is not valid YAML"))?;
    let find = |kind: &str, name: &Value| {
        let mut entries = all[format!("{kind}s")].as_array().into_iter().flatten();
        let entry = entries.find(|entry| name.is_string() && entry["name"] == *name);
        entry
            .and_then(|entry| entry[kind].as_object())
            .ok_or_else(|| invalid(format!("has no current {kind}")))
    };
    let context = Value::from(find("context", &all["current-context"])?.clone());
    let cluster = keep(find("cluster", &context["cluster"])?, &ALLOWED_CLUSTER_FIELDS)?;
    let user = keep(find("user", &context["user"])?, &ALLOWED_USER_FIELDS)?;
    check_server(cluster["server"].as_str().unwrap_or_default(), guard)?;
    let sanitized = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    });
    serde_json::from_value(sanitized).map_err(|_| invalid("has a value that is not a string"))
}

fn keep(fields: &Map<String, Value>, allowed: &[&str]) -> Result<Value, Failure> {
    let is_set = |(key, value): &(&String, &Value)| {
        !(value.is_null() || **value == false || **value == "" || IGNORED.contains(&key.as_str()))
    };
    let each = fields.iter().filter(is_set).map(|(key, value)| {
        match REFUSED.iter().find(|it| it.1.contains(&key.as_str())) {
            Some((why, _)) => Err(invalid(format!(
                "has {key}, which {why}; use only server, certificate-authority-data, \
                 tls-server-name, and either token or client-certificate-data with client-key-data"
            ))),
            None if allowed.contains(&key.as_str()) => Ok((key.clone(), value.clone())),
            None => Err(invalid("has an unknown field in its cluster or user")),
        }
    });
    each.collect::<Result<Map<_, _>, _>>().map(Value::Object)
}

/// Checks the URL. An IP address is checked against the guard here, because it never reaches the
/// guarded DNS resolver.
fn check_server(server: &str, guard: &AddressGuard) -> Result<(), Failure> {
    let uri = server
        .parse::<http::Uri>()
        .ok()
        .filter(|uri| uri.scheme_str() == Some("https") && !server.contains(['@', '?', '#', '%']));
    let host = uri
        .as_ref()
        .and_then(http::Uri::host)
        .ok_or_else(|| invalid("must have a server such as https://HOST:PORT"))?;
    let address = host.trim_matches(['[', ']']).parse().ok();
    address
        .map_or(Ok(()), |address| guard.check(address))
        .map_err(|refused| Failure::with_reason(Reason::AddressRefused, refused.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(cluster: &str, user: &str) -> Option<String> {
        let text = format!(
            "current-context: b\ncontexts: [{{name: a}}, {{name: b, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: other, user: {{exec: {{}}}}}}, {{name: u, user: {{{user}}}}}]"
        );
        sanitize(text.as_bytes(), &AddressGuard::new([].into(), false)).err().map(|it| it.message)
    }

    #[test]
    fn only_a_server_and_credentials_as_data_are_taken() {
        let server = "server: 'https://a.test:6443/prefix'";
        assert_eq!(
            refusal(
                &format!("{server}, insecure-skip-tls-verify: false, extensions: []"),
                "token: hunter2"
            ),
            None
        );
        for (user, words) in [
            ("exec: {command: hunter2}", "exec, which runs a program"),
            ("auth-provider: {name: gcp}", "runs a program"),
            ("tokenFile: /hunter2", "reads a file"),
            ("client-key: /hunter2", "reads a file"),
            ("as: hunter2", "not supported"),
            ("hunter2: x", "unknown field"),
            ("token: [hunter2]", "not a string"),
            ("token: [hunter2", "not valid YAML"),
        ] {
            let message = refusal(server, user).unwrap();
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
        for (cluster, words) in [
            ("server: 'http://a.test'", "https://HOST"),
            ("server: 'https://me:hunter2@a.test'", "https://HOST"),
            ("server: 'https://169.254.169.254'", "link-local"),
            ("server: 'https://[::ffff:10.0.0.1]:6443'", "private"),
            ("server: 'https://a.test', proxy-url: 'http://hunter2'", "proxy-url"),
            ("server: 'https://a.test', certificate-authority: /hunter2", "reads a file"),
            ("server: 'https://a.test', insecure-skip-tls-verify: true", "not supported"),
        ] {
            let message = refusal(cluster, "").unwrap();
            assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
        }
    }
}
