//! The words with which operators name their conditions, reasons and phases.

/// A list of words in lower case.
pub struct Words(&'static [&'static str]);

/// The work has ended badly.
#[rustfmt::skip]
pub const FAILURE: Words = Words(&[
    "aborted", "canceled", "cancelled", "denied", "error", "errored", "failed", "failure", "fatal",
    "invalid", "rejected", "terminal", "unrecoverable",
]);

/// Something is wrong, and may pass.
#[rustfmt::skip]
pub const TROUBLE: Words = Words(&[
    "backoff", "blocked", "broken", "conflict", "conflicted", "crash", "degraded", "disconnected",
    "err", "errors", "exception", "expired", "fail", "failing", "failures", "faulted", "lost",
    "misconfigured", "missing", "stalled", "timeout", "unavailable", "unhealthy", "unreachable",
    "unready", "unschedulable", "unsuccessful",
]);

/// Work is under way.
#[rustfmt::skip]
pub const BUSY: Words = Words(&[
    "applying", "bootstrapping", "building", "configuring", "connecting", "creating", "deleting",
    "deploying", "expanding", "importing", "initialising", "initializing", "inprogress",
    "installing", "migrating", "modifying", "pausing", "pending", "preparing", "processing",
    "progress", "progressing", "provisioning", "queued", "reconciling", "recovering", "resizing",
    "restarting", "restoring", "resuming", "retrying", "rolling", "scaling", "scheduling",
    "starting", "stopping", "submitted", "suspending", "syncing", "terminating", "updating",
    "upgrading", "validating", "wait", "waiting",
]);

/// As a whole phase, these say that the object does not work yet.
pub const UNDECIDED: Words = Words(&[
    "down",
    "init",
    "initial",
    "new",
    "notready",
    "offline",
    "outofsync",
    "red",
    "unknown",
    "yellow",
]);

/// What is wanted has been reached.
#[rustfmt::skip]
pub const GOOD: Words = Words(&[
    "accepted", "admitted", "applied", "available", "bound", "complete", "completed", "compliant",
    "configured", "connected", "created", "deployed", "done", "established", "green", "healthy",
    "initialized", "installed", "ok", "online", "operational", "programmed", "provisioned",
    "reachable", "ready", "reconciled", "registered", "resolved", "running", "succeeded", "success",
    "successful", "synced", "synchronized", "valid", "validated",
]);

/// In a phase, any other word that ends in `ing` says that work is under way.
#[rustfmt::skip]
pub const STEADY: Words = Words(&[
    "accepting", "existing", "following", "functioning", "leading", "listening", "mirroring",
    "monitoring", "operating", "passing", "polling", "receiving", "replicating", "routing",
    "running", "serving", "sleeping", "streaming", "watching", "working",
]);

/// The object, or a part of it, is turned off on purpose.
pub const RESTING: Words =
    Words(&["disabled", "hibernated", "paused", "skipped", "stopped", "suspended"]);

pub const NEGATION: Words = Words(&["no", "non", "not", "without"]);

impl Words {
    pub const fn of(words: &'static [&'static str]) -> Self {
        Self(words)
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|known| known.eq_ignore_ascii_case(word))
    }

    /// Whether one of the words of `name` is in the list.
    pub fn is_in(&self, name: &str) -> bool {
        split(name).any(|word| self.has(word))
    }
}

/// Whether `name` speaks of a fault, as `SyncFailed` does and `NoErrors` does not.
pub fn names_fault(name: &str) -> bool {
    let mut affirmed = split(name).take_while(|word| !NEGATION.has(word));
    affirmed.any(|word| FAILURE.has(word) || TROUBLE.has(word))
}

/// The words of `CamelCase`, `TLSReady`, `UPPER_CASE` or `kebab-case`.
pub fn split(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
        let bytes = rest.as_bytes();
        let starts_word = |at: usize| {
            let is_before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[at].is_ascii_uppercase()
                && (bytes[at - 1].is_ascii_lowercase() || is_before_lower)
        };
        let end = (1..bytes.len()).find(|&at| !bytes[at].is_ascii_alphabetic() || starts_word(at));
        let (word, after) = rest.split_at(end.unwrap_or(bytes.len()));
        rest = after;
        (!word.is_empty()).then_some(word)
    })
}
