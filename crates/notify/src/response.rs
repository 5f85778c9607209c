//! What a receiver's answer means.
//!
//! A body may repeat the URL or the token, so a fault never quotes it.

use std::time::{Duration, SystemTime};

use freshet_reason::{Fault, Reason};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::receiver::Kind;

const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// GitHub asks for this pause after a secondary rate limit that names no time.
const SECONDARY_LIMIT_PAUSE: Duration = Duration::from_mins(1);

/// The errors of Slack's incoming webhooks. Each is the whole body of its answer.
const SLACK_ERRORS: [&str; 10] = [
    "action_prohibited",
    "channel_is_archived",
    "channel_not_found",
    "invalid_blocks",
    "invalid_payload",
    "invalid_token",
    "no_active_hooks",
    "no_service",
    "no_team",
    "team_disabled",
];

/// Why a message was not delivered.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// The cause. It is the same in each attempt, and has no secret.
    pub fault: Fault,
    pub retry: Retry,
}

/// Whether to send a message again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// No other message would get through either, so this one keeps its place. The receiver may ask
    /// for a pause.
    UntilDelivered(Duration),
    /// The receiver rejects this message, and may accept the next.
    AFewTimes,
}

impl Failure {
    /// A failure with this cause and this rule.
    pub fn new(fault: Fault, retry: Retry) -> Self {
        Self { fault, retry }
    }

    pub(crate) fn of_receiver(reason: Reason, message: impl Into<String>) -> Self {
        Self { fault: Fault::new(reason, message), retry: Retry::UntilDelivered(Duration::ZERO) }
    }
}

pub fn judge(
    kind: Kind,
    status: StatusCode,
    headers: &HeaderMap,
    body: &str,
    now: SystemTime,
) -> Result<(), Failure> {
    let code = status.as_u16();
    // GitLab answers so if the commit has this status already.
    let is_repeat =
        kind == Kind::Gitlab && code == 400 && body.contains("Cannot transition status");
    if status.is_success() || is_repeat {
        return Ok(());
    }
    let is_secondary_limit = kind == Kind::Github && body.contains("secondary rate limit");
    let pause = pause(headers, now).or(is_secondary_limit.then_some(SECONDARY_LIMIT_PAUSE));
    let is_limited = code == 429 || code == 403 && pause.is_some();
    let is_rejected = matches!(code, 400 | 413 | 422)
        || kind.is_git_host() && matches!(code, 403 | 404) && !is_limited;
    let known = SLACK_ERRORS.iter().find(|it| kind == Kind::Slack && body.trim() == **it);
    let advice = match code {
        _ if is_limited => Some("it limits the rate of requests"),
        300..=399 => Some("Freshet follows only the redirects 307 and 308, so use the final URL"),
        401 if kind.is_git_host() => Some("check the token"),
        403 | 404 if kind.is_git_host() => {
            Some("check that the repository has the commit, and that the token may set statuses")
        }
        401 | 403 | 404 | 410 => Some("check the URL and the Secret"),
        _ => None,
    };
    let detail = known.copied().or(advice).map(|it| format!(": {it}")).unwrap_or_default();
    let name = status.canonical_reason().map(|it| format!(" {it}")).unwrap_or_default();
    let message = format!("the receiver answered {code}{name}{detail}");
    let pause = pause.unwrap_or_default().min(LONGEST_PAUSE);
    Err(Failure {
        fault: Fault::new(Reason::DeliveryFailed, message),
        retry: if is_rejected { Retry::AFewTimes } else { Retry::UntilDelivered(pause) },
    })
}

/// From `Retry-After`, or from GitHub's headers for a rate limit that is used up.
fn pause(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| text.parse().ok().map(Duration::from_secs);
    let until = |time: SystemTime| time.duration_since(now).unwrap_or_default();
    if let Some(text) = header("retry-after") {
        return seconds(text).or_else(|| httpdate::parse_http_date(text).ok().map(until));
    }
    let reset =
        header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"));
    SystemTime::UNIX_EPOCH.checked_add(seconds(reset?)?).map(until)
}
