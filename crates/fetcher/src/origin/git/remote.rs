//! Parses a Git URL.

use std::str::FromStr;

use freshet_proto::OriginUrl;
use percent_encoding::percent_decode_str;

use crate::error::Error;

/// A repository's address. Only HTTPS and SSH are allowed, so a source cannot reach a local path or
/// a remote helper.
#[derive(Clone, PartialEq)]
#[cfg_attr(test, derive(Debug))]
pub enum Remote {
    /// `user` is empty if the URL has no user name. The name may be a token, so `url` lacks it.
    Https { url: OriginUrl, user: Vec<u8> },
    /// `path` begins with a slash, unless it is relative to the user's home.
    Ssh { user: String, host: String, port: u16, path: String },
}

impl Remote {
    /// The user name of an HTTPS URL. Never show it.
    pub fn https_user(&self) -> Option<&[u8]> {
        match self {
            Self::Https { user, .. } if !user.is_empty() => Some(user),
            _ => None,
        }
    }
}

impl FromStr for Remote {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let remote = if text.starts_with("https://") {
            let (url, user) = OriginUrl::split_user(text)?;
            let user = percent_decode_str(&user).collect();
            url.expose().query().is_none().then_some(Self::Https { url, user })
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
            // Git decodes the path of this form, and sends the path of the other form as it is.
            percent_decode_str(url.path()).decode_utf8().ok()?.into_owned(),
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
    // The path may have the name of a project, in any script. Git quotes the path for the server.
    let ascii_path = path.replace(|c: char| !c.is_ascii() && c.is_alphanumeric(), "x");
    let is_safe = is_plain(&user, "") && is_plain(&host, ":") && is_plain(&ascii_path, "/~+% (),");
    is_safe.then_some(Remote::Ssh { user, host, port, path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn azure_devops_gets_the_path_that_git_would_send() {
        for (url, sent) in [
            ("git@ssh.dev.azure.com:v3/org/My%20Project/repo", "v3/org/My%20Project/repo"),
            ("org@vs-ssh.visualstudio.com:v3/org/My%20Project/repo", "v3/org/My%20Project/repo"),
            ("ssh://git@ssh.dev.azure.com/v3/org/My%20Project/repo", "/v3/org/My Project/repo"),
            ("ssh://org@vs-ssh.visualstudio.com:22/Caf%C3%A9/_ssh/repo", "/Café/_ssh/repo"),
        ] {
            assert!(matches!(url.parse(), Ok(Remote::Ssh { path, .. }) if path == sent), "{url}");
        }
        let url = "https://dev.azure.com/org/My%20Project/_git/repo";
        assert_eq!(
            url.replace("//", "//org@").parse::<Remote>().unwrap(),
            Remote::Https { url: url.parse().unwrap(), user: b"org".into() }
        );
    }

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
            "ssh://a.test/b%0Ac",
            "ssh://a.test/b%40%5Bc%5D",
        ];
        for other in others {
            assert!(other.parse::<Remote>().is_err(), "{other}");
        }
    }
}
