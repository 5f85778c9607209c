//! The warning Events that say what no status does.

use jiff::Timestamp;
use serde_json::Value;

use super::container::{text, time};
use super::message;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    /// A volume or the network of a pod could not be set up.
    Setup {
        reason: &'static str,
        detail: String,
    },
    Pull {
        image: String,
        detail: String,
    },
    /// A probe has failed for which the kubelet stops the container. The probe's output is not kept.
    Probe {
        container: String,
        probe: &'static str,
    },
    NotCreated {
        detail: String,
    },
}

impl Warning {
    pub fn of(event: &Value) -> Option<Self> {
        let said = text(&event["message"]);
        let said = said.strip_prefix("(combined from similar events): ").unwrap_or(said);
        let setup = |reason, detail| Self::Setup { reason, detail };
        Some(match text(&event["reason"]) {
            "FailedMount" => setup("FailedMount", message::mount_error(said)?),
            "FailedAttachVolume" => setup("FailedAttachVolume", message::mount_error(said)?),
            "FailedMapVolume" => setup("FailedMapVolume", message::mount_error(said)?),
            "FailedCreatePodSandBox" => {
                setup("FailedCreatePodSandBox", message::runtime_error(said))
            }
            "FailedCreate" => Self::NotCreated { detail: message::creation_error(said) },
            "Failed" => {
                let (image, _) = said.strip_prefix("Failed to pull image \"")?.split_once('"')?;
                Self::Pull { image: image.into(), detail: message::pull_error(said, image) }
            }
            "Unhealthy" => {
                let probe = match said.split_once(" probe failed")?.0 {
                    "Liveness" => "liveness",
                    "Startup" => "startup",
                    _ => return None,
                };
                // Such as `spec.containers{app}`.
                let (_, name) = text(&event["involvedObject"]["fieldPath"]).split_once('{')?;
                Self::Probe { container: name.trim_end_matches('}').into(), probe }
            }
            _ => return None,
        })
    }
}

/// When the Event last happened.
pub fn last_seen(event: &Value) -> Timestamp {
    let times = [
        &event["series"]["lastObservedTime"],
        &event["lastTimestamp"],
        &event["eventTime"],
        &event["metadata"]["creationTimestamp"],
    ];
    times.into_iter().find_map(time).unwrap_or_default()
}
