//! Posts a request through the address guard.
//!
//! Any part of a URL may be a secret, so no error names even its host. Messages are rare, so each attempt
//! has a client of its own, and a Notifier at rest holds no connection.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use freshet_reason::{Fault, Reason};
use freshet_service::address_guard::{AddressGuard, AddressRefused};
use freshet_service::innermost_cause;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Response};
use tokio::time::timeout;
use url::{Host, Url};

use crate::format::Request;
use crate::receiver::Receiver;
use crate::response::{Failure, judge};

/// For one attempt, with its redirects.
const DEADLINE: Duration = Duration::from_secs(15);
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;
const MAX_ANSWER_BYTES: usize = 4096;

/// Makes one attempt.
pub async fn send(request: &Request, guard: &AddressGuard) -> Result<(), Failure> {
    timeout(DEADLINE, follow(request, guard))
        .await
        .unwrap_or_else(|_| Err(failed(format!("the receiver did not answer within {DEADLINE:?}"))))
}

/// Refuses a URL that has a forbidden address in place of a name. It makes no request.
pub fn check_address(receiver: &Receiver, guard: &AddressGuard) -> Result<(), Fault> {
    let checked = literal_address(&receiver.url).map_or(Ok(()), |address| guard.check(address));
    checked.map_err(|refusal| refused(&refusal, &receiver.url).fault)
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::of_receiver(Reason::DeliveryFailed, message)
}

async fn follow(request: &Request, guard: &AddressGuard) -> Result<(), Failure> {
    let mut url = request.url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let response = post(request, &url, guard).await?;
        let status = response.status();
        // After any other redirect a client sends a GET, whose success would deliver nothing.
        if !matches!(status.as_u16(), 307 | 308) {
            let headers = response.headers().clone();
            let body = if status.is_success() { String::new() } else { beginning(response).await };
            return judge(request.kind, status, &headers, &body, SystemTime::now());
        }
        let location = response.headers().get(LOCATION).and_then(|it| it.to_str().ok());
        url = location
            .and_then(|location| url.join(location).ok())
            .filter(|next| next.scheme() == "https" || next.scheme() == url.scheme())
            .ok_or_else(|| {
                failed("the receiver redirects to an invalid URL, or from https to http")
            })?;
    }
    Err(failed(format!("the receiver redirects more than {MAX_REDIRECTS} times")))
}

async fn post(request: &Request, url: &Url, guard: &AddressGuard) -> Result<Response, Failure> {
    let is_proxied =
        url.as_str().parse().is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some());
    for address in unguarded_addresses(url, is_proxied).await {
        guard.check(address).map_err(|refusal| refused(&refusal, url))?;
    }
    let needs_roots = is_proxied || url.scheme() == "https";
    let (resolver, authorities) =
        ((!is_proxied).then(|| guard.clone()), request.authorities.clone());
    // Building a client reads the system's certificates from disk.
    let build = move || client(resolver.as_ref(), authorities.as_deref(), needs_roots);
    let client = tokio::task::spawn_blocking(build).await.ok().and_then(Result::ok);
    let client = client.ok_or_else(|| failed("cannot set up TLS: check ca.crt in the Secret"))?;

    let credential = request.credential.iter().filter(|_| url.origin() == request.url.origin());
    let mut post = client.post(url.clone()).header(CONTENT_TYPE, "application/json");
    for (name, value) in request.headers.iter().chain(credential) {
        post = post.header(*name, value);
    }
    post.body(request.body.clone()).send().await.map_err(|error| {
        let error = error.without_url();
        if let Some(refusal) = AddressRefused::find_in(&error) {
            return refused(&refusal, url);
        }
        let cause = without_host(&innermost_cause(&error).to_string(), url);
        failed(format!("cannot reach the receiver: {cause}"))
    })
}

/// The addresses of `url` that the client's resolver will not see.
async fn unguarded_addresses(url: &Url, is_proxied: bool) -> Vec<IpAddr> {
    match url.domain().filter(|_| is_proxied) {
        // The proxy may know names that do not resolve here.
        Some(name) => {
            let found = timeout(PROXIED_LOOKUP_TIMEOUT, tokio::net::lookup_host((name, 0))).await;
            found.into_iter().flatten().flatten().map(|it| it.ip()).collect()
        }
        None => literal_address(url).into_iter().collect(),
    }
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Without a `resolver`, the client uses the proxy of the environment.
fn client(
    resolver: Option<&AddressGuard>,
    authorities: Option<&[u8]>,
    needs_roots: bool,
) -> reqwest::Result<Client> {
    let own = authorities.map(Certificate::from_pem_bundle).transpose()?.unwrap_or_default();
    let builder = || {
        let builder = Client::builder()
            .user_agent(concat!("freshet/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .no_gzip();
        match resolver {
            Some(guard) => builder.no_proxy().dns_resolver(guard.clone()),
            None => builder,
        }
    };
    // A system with no CA bundle can still use the receiver's own CA.
    let with_roots = needs_roots.then(|| builder().tls_certs_merge(own.clone()).build());
    with_roots.and_then(Result::ok).map_or_else(|| builder().tls_certs_only(own).build(), Ok)
}

async fn beginning(mut response: Response) -> String {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_ANSWER_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend(chunk.iter().take(MAX_ANSWER_BYTES));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn refused(refusal: &AddressRefused, url: &Url) -> Failure {
    Failure::of_receiver(Reason::AddressRefused, without_host(&refusal.to_string(), url))
}

fn without_host(text: &str, url: &Url) -> String {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    // Whole words only, because a host may have a name as short as `a`.
    let is_in_host = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    let words = text.split_inclusive(|c| !is_in_host(c)).map(|word| {
        let is_host =
            word.trim_end_matches(|c| !is_in_host(c)).trim_end_matches(['.', ':']) == host;
        if is_host { word.replacen(host, "the receiver's host", 1) } else { word.into() }
    });
    crate::text::line(&words.collect::<String>(), 500)
}
