//! When a revision may be applied: after another Component has had it, and within windows.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Interval;
use crate::schema::{DNS_LABEL, DNS_SUBDOMAIN, DURATION};

/// The Component whose healthy revisions are promoted to this one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Follow {
    /// The name of the Component to follow. It must have the same source as this Component.
    #[schemars(length(max = 253), regex(pattern = *DNS_SUBDOMAIN))]
    pub component: String,

    /// The namespace of that Component. Defaults to this Component's namespace. This Component's
    /// ServiceAccount must be allowed to get the other Component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = *DNS_LABEL))]
    pub namespace: Option<String>,

    /// How long a revision must be healthy there without a break, such as 30m. By default, a revision
    /// is promoted as soon as it is healthy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub healthy_for: Option<Interval>,
}

/// A period that comes again and again, in which a new revision may or may not begin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// With any Allow window, a revision begins only within one. Within a Deny window, no revision
    /// begins, whatever an Allow window says.
    pub kind: WindowKind,

    /// When the window opens, as the five fields of cron, such as `0 9 * * 1-4`.
    #[schemars(length(min = 1, max = 256))]
    pub schedule: String,

    /// How long the window stays open, such as 8h or 2d.
    #[schemars(length(max = 32), regex(pattern = *DURATION))]
    pub duration: Interval,

    /// The time zone of `schedule`, such as Europe/Berlin. Defaults to UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub time_zone: Option<String>,
}

/// What a window does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WindowKind {
    /// Revisions may begin.
    Allow,
    /// No revision begins.
    Deny,
}

/// Content that may be promoted to a Component.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CandidateStatus {
    /// The SHA-256 digest of the whole source.
    pub digest: String,
    /// The SHA-256 digest of the files that this Component reads, and of their includes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_digest: Option<String>,
    /// Whether the candidate has earned promotion.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub earned: bool,
    /// Since when the candidate has been healthy in the followed Component. Present only until it has
    /// earned promotion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Time>,
}
