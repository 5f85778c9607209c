//! Joins a Notifier's spec and its Secret. No error here quotes a URL or a value.

use std::collections::BTreeMap;

use freshet_api::{NotifierSpec, ReceiverSecret};
use freshet_reason::{Fault, Reason};
use reqwest::Certificate;
use url::Url;

use crate::reading::Reading;
use crate::repository::{Repository, is_valid_path};

/// The names of keys, best first. They match in any case, and with `-` or `_` between words.
const URL_KEYS: [&str; 4] = ["address", "url", "webhookurl", "webhook"];
const TOKEN_KEYS: [&str; 7] =
    ["token", "key", "secret", "hmac", "hmackey", "signingkey", "password"];
const CA_KEY: &str = "ca.crt";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Webhook,
    Slack,
    Teams,
    Github,
    Gitlab,
}

impl Kind {
    pub fn is_git_host(self) -> bool {
        matches!(self, Self::Github | Self::Gitlab)
    }
}

/// Where messages go, with the credentials. It has no `Debug`, so it cannot be logged.
#[derive(Clone, PartialEq)]
pub struct Receiver {
    pub(crate) kind: Kind,
    pub(crate) url: Url,
    /// A webhook's signing key, or an API token.
    pub(crate) token: Option<Vec<u8>>,
    pub(crate) authorities: Option<Vec<u8>>,
    repository: Option<String>,
}

struct Fields<'a> {
    kind: Kind,
    url: Option<&'a str>,
    secret: Option<&'a ReceiverSecret>,
    repository: Option<&'a str>,
}

fn fields(spec: &NotifierSpec) -> Option<Fields<'_>> {
    let by_url =
        [(Kind::Webhook, &spec.webhook), (Kind::Slack, &spec.slack), (Kind::Teams, &spec.teams)];
    let by_url = by_url.into_iter().filter_map(|(kind, it)| {
        let it = it.as_ref()?;
        let secret = it.secret_ref.as_ref();
        Some(Fields { kind, url: it.url.as_deref(), secret, repository: None })
    });
    let hosts = [(Kind::Github, &spec.github), (Kind::Gitlab, &spec.gitlab)];
    let hosts = hosts.into_iter().filter_map(|(kind, it)| {
        let it = it.as_ref()?;
        let repository = it.repository.as_deref();
        Some(Fields { kind, url: it.url.as_deref(), secret: Some(&it.secret_ref), repository })
    });
    by_url.chain(hosts).next()
}

/// The Secret that the Notifier's receiver names.
pub fn secret_of(spec: &NotifierSpec) -> Option<&ReceiverSecret> {
    fields(spec)?.secret
}

/// What a Secret gives.
#[derive(Default)]
struct Values<'a> {
    url: Option<&'a [u8]>,
    token: Option<&'a [u8]>,
}

impl Receiver {
    /// `data` is the content of the Secret that [`secret_of`] names, and is empty without one.
    pub fn new(spec: &NotifierSpec, data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Fault> {
        let invalid = |message| Fault::new(Reason::InvalidSpec, message);
        let fields = fields(spec).ok_or_else(|| invalid("the Notifier has no receiver"))?;
        let Fields { kind, secret, .. } = fields;
        let unusable = |what: &str| {
            let name = secret.map_or("", |it| &it.name);
            Fault::new(Reason::InvalidCredentials, format!("the Secret {name} {what}"))
        };
        let values = match secret {
            Some(secret) => values(&fields, secret, data).map_err(|what| unusable(&what))?,
            None => Values::default(),
        };
        let url = match (values.url, fields.url.or(default_url(kind))) {
            (Some(bytes), _) => str::from_utf8(bytes)
                .ok()
                .and_then(http_url)
                .ok_or_else(|| unusable("has an address that is not an http or https URL"))?,
            (None, url) => {
                url.and_then(http_url).ok_or_else(|| invalid("url is not an http or https URL"))?
            }
        };
        if kind.is_git_host() && values.token.is_some_and(|it| !it.iter().all(u8::is_ascii_graphic))
        {
            return Err(unusable("has a token with characters that no token has"));
        }
        let authorities = data.get(CA_KEY).cloned();
        let has_none =
            |pem: &Vec<u8>| !Certificate::from_pem_bundle(pem).is_ok_and(|it| !it.is_empty());
        if authorities.as_ref().is_some_and(has_none) {
            return Err(unusable("has a ca.crt that holds no PEM certificate"));
        }
        let (url, named) = api_of(kind, url);
        let repository = fields.repository.map(str::to_owned).or(named);
        if repository.as_deref().is_some_and(|path| !is_repository(kind, path)) {
            return Err(invalid("repository is not a path such as acme/shop"));
        }
        Ok(Self { kind, url, token: values.token.map(<[u8]>::to_vec), authorities, repository })
    }

    /// Whether changes of this Component can be sent. A commit status needs a commit on this Git host.
    pub fn can_report(&self, reading: &Reading) -> bool {
        let repository = reading.repository.as_ref();
        !self.kind.is_git_host() || repository.is_some() && self.path_of(repository).is_some()
    }

    /// The repository whose commits get the statuses of a Component with this source.
    ///
    /// The source gives only the path. So a Component cannot direct the token to another host.
    pub(crate) fn path_of<'a>(&'a self, source: Option<&'a Repository>) -> Option<&'a str> {
        let is_hosted_here = |it: &&Repository| match self.url.host_str() {
            Some("api.github.com") => matches!(&*it.host, "github.com" | "ssh.github.com"),
            Some("gitlab.com") => matches!(&*it.host, "gitlab.com" | "altssh.gitlab.com"),
            // A self-hosted server often has other names for Git than for its API.
            _ => true,
        };
        let own = || source.filter(is_hosted_here).map(|it| &*it.path);
        self.repository.as_deref().or_else(own).filter(|path| is_repository(self.kind, path))
    }
}

fn values<'a>(
    fields: &Fields<'_>,
    secret: &ReceiverSecret,
    data: &'a BTreeMap<String, Vec<u8>>,
) -> Result<Values<'a>, String> {
    let plain = |key: &str| key.replace(['-', '_'], "").to_ascii_lowercase();
    let find =
        |names: &[&str]| names.iter().find_map(|name| data.keys().find(|key| plain(key) == *name));
    let (mut url, mut token) = (find(&URL_KEYS), find(&TOKEN_KEYS));
    let needs_url = fields.url.is_none() && !fields.kind.is_git_host();
    let keys: Vec<_> = data.keys().filter(|key| *key != CA_KEY).collect();
    let only = keys.first().copied().filter(|key| keys.len() == 1 && Some(*key) != url);
    if let Some(key) = secret.key.as_ref().or(only) {
        let is_chat = matches!(fields.kind, Kind::Slack | Kind::Teams);
        let is_url = needs_url && url.is_none() || url == Some(key) || is_chat && needs_url;
        if is_url {
            (url, token) = (Some(key), token.filter(|it| *it != key));
        } else {
            token = Some(key);
        }
    }
    let read = |key: &String| match data.get(key).map(|value| value.trim_ascii()) {
        None => Err(format!("has no key {key}")),
        Some([]) => Err(format!("has an empty value in the key {key}")),
        Some(value) => Ok(value),
    };
    let values = Values { url: url.map(read).transpose()?, token: token.map(read).transpose()? };
    let only_has_ca = keys.is_empty() && data.contains_key(CA_KEY);
    let gives_nothing = values.url.is_none() && !only_has_ca;
    let lacks = |key: &str, what: &str| Err(format!("has no key {key} with {what}"));
    match fields.kind {
        _ if needs_url && values.url.is_none() => lacks("address", "the URL"),
        Kind::Github | Kind::Gitlab if values.token.is_none() => lacks("token", "the API token"),
        Kind::Webhook if gives_nothing && values.token.is_none() => {
            lacks("token", "the signing key")
        }
        Kind::Slack | Kind::Teams if gives_nothing => lacks("address", "the URL"),
        _ => Ok(values),
    }
}

fn http_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}

fn default_url(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Github => Some("https://api.github.com"),
        Kind::Gitlab => Some("https://gitlab.com"),
        Kind::Webhook | Kind::Slack | Kind::Teams => None,
    }
}

/// The API for `url`, and the repository if `url` is the page of one on github.com or gitlab.com. Flux's
/// `address` has that form.
fn api_of(kind: Kind, url: Url) -> (Url, Option<String>) {
    let is_page = match (kind, url.host_str()) {
        (Kind::Github, Some("github.com")) => true,
        (Kind::Gitlab, Some("gitlab.com")) => !url.path().starts_with("/api/"),
        _ => false,
    };
    match default_url(kind).and_then(http_url).filter(|_| is_page) {
        Some(api) => (api, Repository::of_git_url(url.as_str()).map(|it| it.path)),
        None => (url, None),
    }
}

fn is_repository(kind: Kind, path: &str) -> bool {
    is_valid_path(path) && (kind != Kind::Github || path.split('/').count() == 2)
}
