//! Reduces the messages of Kubernetes to the part that names the problem, and that is the same at
//! each attempt.

use std::net::SocketAddr;

/// The parts of a pull error that only say which step failed.
const PULL_STEPS: [&str; 17] = [
    "Back-off pulling image",
    "Failed to pull image",
    "ErrImagePull",
    "Error response from daemon",
    "failed to pull and unpack image",
    "failed to resolve reference",
    "failed to resolve image",
    "failed to do request",
    "failed to copy",
    "httpReadSeeker",
    "failed open",
    "initializing source",
    "Head \"",
    "Get \"",
    "dial ",
    "read udp",
    "read tcp",
];
/// A word of this many hex digits is the id of a container, a sandbox or a request.
const SHORTEST_ID: usize = 32;

/// The registry's or the network's answer. `ErrImagePull`, `ImagePullBackOff` and the Event wrap it in
/// different ways.
pub fn pull_error(message: &str, image: &str) -> String {
    let name = image.split('@').next().unwrap_or(image);
    let is_image = |part: &str| !part.contains(' ') && part.contains(name);
    let is_step = |part: &str| PULL_STEPS.iter().any(|step| part.starts_with(step));
    let parts: Vec<_> = parts(message).filter(|part| !is_step(part) && !is_image(part)).collect();
    stable(&parts.join(": "))
}

/// An error of the kubelet or the container runtime.
pub fn runtime_error(message: &str) -> String {
    stable(&parts(message).collect::<Vec<_>>().join(": "))
}

/// Why a volume is not mounted, with the cause first. `None` for a timeout, which names no cause.
pub fn mount_error(message: &str) -> Option<String> {
    if message.contains("timed out waiting") || message.contains("context deadline exceeded") {
        return None;
    }
    let volume = message.split_once(" failed for volume ").and_then(|it| it.1.split_once(" : "));
    Some(match volume {
        Some((volume, error)) => format!("{} for volume {volume}", runtime_error(error)),
        None => runtime_error(message),
    })
}

/// The scheduler's reasons, without the numbers of nodes, which an autoscaler keeps changing.
pub fn scheduling_error(message: &str) -> String {
    let reasons = message.split_once(" nodes are available: ").map_or(message, |it| it.1);
    let reasons = reasons.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let mut reasons: Vec<_> = reasons
        .split(", ")
        .map(|reason| match reason.split_once(' ') {
            Some((count, rest)) if count.parse::<u64>().is_ok() => rest,
            _ => reason,
        })
        .collect();
    reasons.sort_unstable();
    reasons.dedup();
    reasons.join(", ")
}

/// Why the API server refused a pod, without the pod's random name and the quota's present use.
pub fn creation_error(message: &str) -> String {
    let refusal = [" is forbidden: ", " is invalid: ", " failed error: ", "Error creating: "]
        .iter()
        .find_map(|mark| message.split_once(mark))
        .map_or(message, |it| it.1);
    let used = refusal.split_once(", used: ");
    match used.and_then(|(before, rest)| Some((before, rest.split_once(", limited: ")?.1))) {
        Some((before, limit)) => stable(&format!("{before}, limited: {limit}")),
        None => stable(refusal),
    }
}

/// The parts of a Go error, without gRPC's wrapping.
fn parts(message: &str) -> impl Iterator<Item = &str> {
    let parts = message.split(": ").filter(|part| !part.is_empty() && *part != "rpc error");
    parts.map(|part| match part.split_once(" desc = ") {
        Some((code, rest)) if code.starts_with("code = ") => rest,
        _ => part,
    })
}

/// Puts `text` on one line, and leaves out addresses, ids and the queries of URLs. A query may be signed.
fn stable(text: &str) -> String {
    let word = |word: &str| {
        let core = word.trim_matches(['"', '(', ')', ',', ':', ';']);
        let is_address = core.split("->").all(|end| end.parse::<SocketAddr>().is_ok());
        let is_id = core.len() >= SHORTEST_ID && core.bytes().all(|it| it.is_ascii_hexdigit());
        match core.split_once('?') {
            _ if is_address || is_id => word.replace(core, "…"),
            Some((url, _)) if url.contains("://") => word.replace(core, url),
            _ => word.to_owned(),
        }
    };
    text.split_whitespace().map(word).collect::<Vec<_>>().join(" ")
}
