//! Methods and conversions for the generated messages.

use freshet_reason::{Fault, Reason};

use crate::v1;

impl v1::Credentials {
    /// The keys of a Secret that a fetcher uses, besides those of the two lists below. The reconciler
    /// sends no other key.
    pub const KEYS: [&str; 10] = [
        "token",
        "github-token",
        "username",
        "password",
        "ca.crt",
        "tls.crt",
        "tls.key",
        "identity",
        "known_hosts",
        ".dockerconfigjson",
    ];

    /// The keys of a GitHub App.
    pub const GITHUB_APP_KEYS: [&str; 5] = [
        "githubAppID",
        "githubAppInstallationID",
        "githubAppInstallationOwner",
        "githubAppPrivateKey",
        "githubAppBaseURL",
    ];

    /// The keys that a fetcher uses for a bucket alone.
    pub const BUCKET_KEYS: [&str; 12] = [
        "accesskey",
        "secretkey",
        "sessiontoken",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "serviceaccount",
        "accountKey",
        "sasKey",
        "tenantId",
        "clientId",
        "clientSecret",
    ];
}

impl std::fmt::Debug for v1::Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.keys.keys()).finish()
    }
}

impl std::fmt::Debug for v1::WorkloadIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.provider, self.service_account)
    }
}

impl v1::Head {
    /// The most bytes that the paths and commits of `submodules` may have together.
    pub const MAX_SUBMODULE_BYTES: usize = 256 << 10;

    /// Begins the value of a symbolic link among the submodules. The link's target follows.
    pub const LINK_PREFIX: &str = "->";
}

impl v1::Source {
    /// Whether the content can never change, because the source names Git objects by their ids.
    pub fn is_immutable(&self) -> bool {
        matches!(&self.origin, Some(v1::source::Origin::Git(git)) if !git.objects.is_empty())
    }

    /// Whether the source logs in as a GitHub App. Any other login in the same Secret comes first.
    pub fn is_github_app(&self) -> bool {
        let has = |key| self.credentials.as_ref().is_some_and(|it| it.keys.contains_key(key));
        ["githubAppID", "githubAppPrivateKey"].into_iter().any(has)
            && !["token", "github-token", "password", ".dockerconfigjson"].into_iter().any(has)
    }
}

impl v1::Failure {
    /// The reason, or `None` if a newer peer sent a reason that this build does not know. The
    /// `reason` field still has the name, so show that field to users.
    pub fn known_reason(&self) -> Option<Reason> {
        Reason::parse(&self.reason)
    }
}

impl From<Fault> for v1::Failure {
    fn from(fault: Fault) -> Self {
        Self { reason: fault.reason.to_string(), message: fault.message, ..Self::default() }
    }
}

impl std::fmt::Display for v1::Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_from_a_newer_peer_is_unknown_but_still_shown() {
        let known = v1::Failure::from(Fault::new(Reason::Timeout, "too slow"));
        assert_eq!(known.known_reason(), Some(Reason::Timeout));
        let newer = v1::Failure { reason: "FromALaterRelease".into(), ..known };
        assert_eq!(newer.known_reason(), None);
        assert_eq!(newer.to_string(), "FromALaterRelease: too slow");
    }
}
