//! What can keep a pod from being ready, and the words for it.

use jiff::Timestamp;
use serde_json::Value;

use super::message;

const MAX_DETAIL_CHARS: usize = 300;

/// Why a workload is not healthy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cause {
    /// Empty for a pod that could not be created.
    pub(super) pod: String,
    pub(super) problem: Problem,
}

/// Of several problems in one pod, the first in this order is shown.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Problem {
    /// `reason` is `None` for the two reasons that take turns while the kubelet tries again.
    Pull {
        image: String,
        reason: Option<String>,
        detail: String,
    },
    Waiting {
        container: Container,
        reason: String,
        detail: String,
    },
    /// The container has ended, and the kubelet starts it again.
    Crash {
        container: Container,
        exit: Option<Exit>,
        failed_probe: Option<&'static str>,
    },
    Setup {
        reason: &'static str,
        detail: String,
    },
    Unschedulable {
        detail: String,
    },
    Gated {
        gates: String,
    },
    /// The container has ended for good.
    Failed {
        container: Container,
        exit: Exit,
    },
    Stopped {
        reason: String,
    },
    Probe {
        container: Container,
        probe: &'static str,
        target: String,
    },
    ReadinessGate {
        condition: String,
    },
    NotCreated {
        detail: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Container {
    pub is_init: bool,
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Exit {
    pub code: i64,
    pub kind: ExitKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ExitKind {
    Exited,
    OutOfMemory,
    NoSuchCommand,
    NotStarted,
}

/// A problem, and the time in which it counts.
#[derive(Debug, Clone)]
pub(super) struct Finding {
    pub problem: Problem,
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Problem {
    /// Of several pods, one with the lowest rank is shown.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Pull { .. } | Self::Waiting { .. } | Self::Crash { .. } | Self::Setup { .. } => 0,
            Self::Unschedulable { .. } | Self::Gated { .. } | Self::NotCreated { .. } => 1,
            Self::Failed { .. } | Self::Stopped { .. } => 2,
            Self::Probe { .. } | Self::ReadinessGate { .. } => 3,
        }
    }
}

impl Finding {
    pub fn counts_at(&self, now: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= now) && self.until.is_none_or(|until| now < until)
    }
}

impl From<Problem> for Finding {
    fn from(problem: Problem) -> Self {
        Self { problem, from: None, until: None }
    }
}

impl Cause {
    /// Why a pod cannot be created, if the workload's own `ReplicaFailure` condition says so.
    pub fn in_status(workload: &Value) -> Option<Self> {
        let failure = workload["status"]["conditions"].as_array()?.iter().find(|it| {
            it["type"] == "ReplicaFailure"
                && it["status"] == "True"
                && it["reason"] == "FailedCreate"
        })?;
        let detail = message::creation_error(failure["message"].as_str()?);
        Some(Self { pod: String::new(), problem: Problem::NotCreated { detail } })
    }

    /// One phrase, such as `pod web-0 crashed with exit code 3 in container app (CrashLoopBackOff)`.
    ///
    /// Each name and each message from the cluster passes through `redact`.
    pub fn describe(&self, redact: impl Fn(&str) -> String) -> String {
        let after_colon = |detail: &str| {
            // Cut only now, because `redact` would not know a part of a secret value.
            let detail = redact(detail);
            match detail.char_indices().nth(MAX_DETAIL_CHARS) {
                Some((end, _)) => format!(": {}…", &detail[..end]),
                None if detail.is_empty() => detail,
                None => format!(": {detail}"),
            }
        };
        let named = |Container { is_init, name }: &Container| {
            format!("{}container {}", if *is_init { "init " } else { "" }, redact(name))
        };
        let what = match &self.problem {
            Problem::Pull { image, reason, detail } => format!(
                "cannot pull image {}{} ({})",
                redact(image),
                after_colon(detail),
                reason.as_deref().unwrap_or("ErrImagePull, ImagePullBackOff")
            ),
            Problem::Waiting { container, reason, detail } => {
                format!("cannot start{} ({reason} in {})", after_colon(detail), named(container))
            }
            Problem::Crash { container, exit, failed_probe } => {
                let ended = match (exit, failed_probe) {
                    (None, _) => "crashed".into(),
                    (Some(Exit { code, .. }), Some(probe)) => {
                        format!("failed its {probe} probe and ended with exit code {code}")
                    }
                    (Some(exit), None) if exit.code == 0 => exit.describe("ended"),
                    (Some(exit), None) => exit.describe("crashed"),
                };
                format!("{ended} in {} (CrashLoopBackOff)", named(container))
            }
            Problem::Failed { container, exit } => {
                format!("{} in {}", exit.describe("failed"), named(container))
            }
            Problem::Setup { reason, detail } => {
                format!("cannot start{} ({reason})", after_colon(detail))
            }
            Problem::Unschedulable { detail } => {
                format!("cannot be scheduled{} (Unschedulable)", after_colon(detail))
            }
            Problem::Gated { gates } => {
                format!("waits for its scheduling gates{}", after_colon(gates))
            }
            Problem::Stopped { reason } => format!("was stopped{}", after_colon(reason)),
            Problem::Probe { container, probe, target } => {
                format!("fails its {probe} probe in {}{}", named(container), after_colon(target))
            }
            Problem::ReadinessGate { condition } => {
                format!("waits for its readiness gate {}", redact(condition))
            }
            Problem::NotCreated { detail } => {
                return format!("a pod cannot be created{} (FailedCreate)", after_colon(detail));
            }
        };
        format!("pod {} {what}", redact(&self.pod))
    }
}

impl Exit {
    fn describe(self, verb: &str) -> String {
        let how = match self.kind {
            ExitKind::Exited => verb,
            ExitKind::OutOfMemory => "was OOMKilled",
            ExitKind::NoSuchCommand => "did not find its command and ended",
            ExitKind::NotStarted => "could not run its command and ended",
        };
        format!("{how} with exit code {}", self.code)
    }
}
