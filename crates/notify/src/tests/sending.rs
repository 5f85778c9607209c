use std::time::{Duration, SystemTime};

use freshet_reason::Reason;
use freshet_service::address_guard::{AddressGuard, parse_cidr};
use freshet_testbed::{Authority, Origin, Reply};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName};

use super::*;
use crate::receiver::Kind;
use crate::response::judge;
use crate::{Failure, Retry, check_address, send};

fn guard(allowed: &[&str]) -> AddressGuard {
    AddressGuard::new(allowed.iter().map(|it| parse_cidr(it).unwrap()).collect(), true)
}

async fn post(kind: &str, keys: &[(&str, &str)], allowed: &[&str]) -> Result<(), Failure> {
    let notifier = json!({kind: {"secretRef": {"name": "s"}}});
    let request = request(&notifier, keys, &[reading("web", &unhealthy(1))]).unwrap();
    send(&request, &guard(allowed)).await
}

#[test]
fn an_answer_says_whether_and_when_to_try_again() {
    let after = |seconds| Some(Retry::UntilDelivered(Duration::from_secs(seconds)));
    let used_up = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "70")];
    let date = [("retry-after", "Thu, 01 Jan 1970 00:00:09 GMT")];
    for (kind, code, headers, body, retry) in [
        (Kind::Teams, 202, &[][..], "", None),
        (Kind::Webhook, 503, &[], "", after(0)),
        (Kind::Webhook, 503, &date, "", after(9)),
        (Kind::Webhook, 404, &[], "", after(0)),
        (Kind::Webhook, 302, &[], "", after(0)),
        (Kind::Slack, 429, &[("retry-after", "30")], "", after(30)),
        (Kind::Slack, 429, &[("retry-after", "18446744073709551615")], "", after(3600)),
        (Kind::Slack, 400, &[], "invalid_payload", Some(Retry::AFewTimes)),
        (Kind::Github, 401, &[], "", after(0)),
        (Kind::Github, 403, &used_up, "", after(70)),
        (Kind::Github, 403, &[], "You have exceeded a secondary rate limit", after(60)),
        (Kind::Github, 404, &[], "", Some(Retry::AFewTimes)),
        (Kind::Gitlab, 409, &[], "", after(0)),
        (Kind::Gitlab, 400, &[], "Cannot transition status via :enqueue", None),
    ] {
        let headers =
            headers.iter().map(|it| (HeaderName::from_static(it.0), it.1.parse().unwrap()));
        let (status, headers): (_, HeaderMap) =
            (StatusCode::from_u16(code).unwrap(), headers.collect());
        let answer = judge(kind, status, &headers, body, SystemTime::UNIX_EPOCH);
        assert_eq!(answer.err().map(|it| it.retry), retry, "{kind:?} {code}");
    }
}

#[tokio::test]
async fn the_guard_covers_addresses_names_and_redirects() {
    let first = Origin::start().await.unwrap();
    let second = Origin::start_on([127, 0, 0, 2].into()).await.unwrap();
    first.reply("/", Reply::status(307).header("Location", second.url("/")));
    second.reply("/", Reply::ok(""));
    let by_name = first.url("/").replace("127.0.0.1", "localhost");
    for (url, allowed) in
        [(first.url("/"), &[][..]), (by_name, &[]), (first.url("/"), &["127.0.0.1"])]
    {
        let failure = post("webhook", &[("url", &url)], allowed).await.unwrap_err();
        assert_eq!(failure.fault.reason, Reason::AddressRefused, "{failure:?}");
    }
    assert_eq!((first.log("/").len(), second.log("/").len()), (1, 0));

    let literal = receiver(&json!({"slack": {"url": first.url("/")}}), &[]).unwrap();
    let refusal = check_address(&literal, &guard(&[])).unwrap_err().message;
    assert!(refusal.starts_with("the receiver's host is a loopback address"), "{refusal}");
}

#[tokio::test]
async fn a_redirect_keeps_the_body_and_takes_the_token_to_no_other_origin() {
    let (first, second) = (Origin::start().await.unwrap(), Origin::start().await.unwrap());
    first.handle_others(|_| Reply::status(307).header("Location", "/renamed"));
    first.reply("/renamed", Reply::status(308).header("Location", second.url("/")));
    second.reply("/", Reply::status(201));
    post("github", &[("url", &first.url("/")), ("token", "t")], &["127.0.0.1"]).await.unwrap();
    let [renamed, other] = [first.log("/renamed"), second.log("/")].map(|it| it[0].request.clone());
    assert_eq!(renamed.header("authorization"), Some("Bearer t"));
    assert_eq!((other.header("authorization"), &other.body), (None, &renamed.body));
}

#[tokio::test]
async fn tls_is_verified_and_no_fault_quotes_the_url_or_the_answer() {
    let authority = Authority::new().unwrap();
    let mut origin = Origin::start_tls_for(&authority, &["127.0.0.1"]).await.unwrap();
    let (url, ca) = (origin.url("/hunter2"), authority.pem());
    let trusting = [("url", &*url), ("ca.crt", &*ca)];
    let attempt = async |keys: &[(&str, &str)]| post("slack", keys, &["127.0.0.1"]).await;
    origin.reply("/hunter2", Reply::ok("ok"));
    attempt(&trusting).await.unwrap();

    let mut answers = vec![(attempt(&trusting[..1]).await, "certificate")];
    let by_name = url.replace("127.0.0.1", "localhost");
    answers.push((attempt(&[("url", &by_name), trusting[1]]).await, "not valid for name"));
    for (reply, words) in [
        (Reply { body: url.clone().into(), ..Reply::status(500) }, "answered 500"),
        (Reply { body: "no_service".into(), ..Reply::status(404) }, "no_service"),
        (Reply::status(307).header("Location", url.replace("https", "http")), "from https to http"),
        (Reply::status(307).header("Location", &*url), "more than 3 times"),
    ] {
        origin.reply("/hunter2", reply);
        answers.push((attempt(&trusting).await, words));
    }
    origin.stop().await;
    answers.push((attempt(&trusting).await, "cannot reach"));
    for (answer, words) in answers {
        let message = answer.unwrap_err().fault.message;
        assert!(message.contains(words), "{message}");
        assert!(!message.contains("hunter2") && !message.contains("localhost"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_receiver_that_never_answers_meets_the_deadline() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let failure = post("webhook", &[("url", &url)], &["127.0.0.1"]).await.unwrap_err();
    assert_eq!(failure.fault.message, "the receiver did not answer within 15s");
}
