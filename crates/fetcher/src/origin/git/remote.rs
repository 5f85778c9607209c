//! Parses a Git URL.

use std::str::FromStr;

use freshet_proto::OriginUrl;

use crate::error::Error;

/// A repository's address. Only HTTPS and SSH are allowed, so a source cannot reach a local path or
/// a remote helper.
#[derive(Debug, Clone, PartialEq)]
pub enum Remote {
    Https(OriginUrl),
    /// `path` begins with a slash, unless it is relative to the user's home.
    Ssh {
        user: String,
        host: String,
        port: u16,
        path: String,
    },
}

impl FromStr for Remote {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let remote = if text.starts_with("https://") {
            Some(text.parse::<OriginUrl>()?)
                .filter(|url| url.expose().query().is_none())
                .map(Self::Https)
        } else {
            ssh(text)
        };
        remote.ok_or_else(|| {
            Error::Source(
                "a Git URL must be https://host/path, ssh://user@host/path or user@host:path"
                    .into(),
            )
        })
    }
}

fn ssh(text: &str) -> Option<Remote> {
    let (user, host, port, path) = if text.starts_with("ssh://") {
        let url = url::Url::parse(text)
            .ok()
            .filter(|url| url.password().is_none() && url.query().is_none())?;
        let user = Some(url.username()).filter(|user| !user.is_empty()).unwrap_or("git");
        (
            user.to_owned(),
            url.host_str()?.trim_matches(['[', ']']).to_owned(),
            url.port().unwrap_or(22),
            url.path().to_owned(),
        )
    } else {
        let (user, rest) = text.split_once('@')?;
        let (host, path) = rest.split_once(':')?;
        (user.into(), host.into(), 22, path.into())
    };
    // These values go into an SSH configuration and onto a command line, so allow only safe
    // characters.
    let is_plain = |word: &str, more: &str| {
        !word.is_empty()
            && !word.starts_with('-')
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c) || more.contains(c))
    };
    (is_plain(&user, "") && is_plain(&host, ":") && is_plain(&path, "/~+")).then_some(Remote::Ssh {
        user,
        host,
        port,
        path,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_ssh_are_remotes() {
        let ssh = |port, path: &str| Remote::Ssh {
            user: "git".into(),
            host: "a.test".into(),
            port,
            path: path.into(),
        };
        assert_eq!("git@a.test:team/b.git".parse::<Remote>().unwrap(), ssh(22, "team/b.git"));
        assert_eq!("ssh://a.test:2222/team/b".parse::<Remote>().unwrap(), ssh(2222, "/team/b"));
        let others = [
            "/srv/a.git",
            "file:///srv/a.git",
            "git://a.test/b",
            "http://a.test/b",
            "ext::sh -c x@a:b",
            "https://u:p@a.test/b",
            "ssh://-oProxyCommand=x/b",
            "ssh://u:p@a.test/b",
            "git@a.test:-x",
            "git@a.test:b;x",
            "-u@a.test:b",
            "git@a\nb:c",
        ];
        for other in others {
            assert!(other.parse::<Remote>().is_err(), "{other}");
        }
    }
}
