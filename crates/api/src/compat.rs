//! Names from earlier releases. Each is deprecated, and forwards to its new name.

use crate::{ComponentSpec, HistoryEntry, PendingRevision, ProviderType};

/// The old name of [`crate::is_digest_prefix`].
#[deprecated(note = "use `is_digest_prefix`")]
pub fn is_short_for(name: &str, digest: &str) -> bool {
    crate::is_digest_prefix(name, digest)
}

impl ComponentSpec {
    /// The old name of [`Self::validate`].
    #[deprecated(note = "use `validate`")]
    pub fn check(&self) -> Result<(), String> {
        self.validate()
    }
}

impl HistoryEntry {
    /// The old name of [`Self::matches_name`].
    #[deprecated(note = "use `matches_name`")]
    pub fn is_called(&self, name: &str) -> bool {
        self.matches_name(name)
    }
}

impl PendingRevision {
    /// The old name of [`Self::describe_changes`].
    #[deprecated(note = "use `describe_changes`")]
    pub fn effect(&self) -> String {
        self.describe_changes()
    }
}

impl ProviderType {
    /// The old name of [`Self::as_kebab_case`].
    #[deprecated(note = "use `as_kebab_case`")]
    pub fn word(self) -> &'static str {
        self.as_kebab_case()
    }
}

#[cfg(test)]
#[allow(deprecated)]
mod tests {
    use crate::{ComponentSpec, HistoryEntry, PendingRevision, ProviderType, is_short_for};

    #[test]
    fn the_old_names_still_work() {
        let digest = format!("sha256:{}", "ab".repeat(32));
        assert!(is_short_for(&digest, &digest));
        assert!(!is_short_for("cdcdcdcdcdcd", &digest));
        assert_eq!(ProviderType::ControlPlane.word(), "control-plane");

        let _: fn(&ComponentSpec) -> Result<(), String> = ComponentSpec::check;
        let _: fn(&HistoryEntry, &str) -> bool = HistoryEntry::is_called;
        let _: fn(&PendingRevision) -> String = PendingRevision::effect;
    }
}
