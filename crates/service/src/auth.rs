//! Authorizes gRPC calls. A bearer token has a [`Role`], and a service lists the roles that may
//! call each method.
//!
//! Token files are read again while the process runs. The token is checked at every message, so
//! removing a token also ends its open streams.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::StreamExt;
use http::header::AUTHORIZATION;
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use sha2::{Digest, Sha256};
use tonic::Status;

use crate::metrics::Outcomes;
use crate::reload::{self, Reloaded};

const SHORTEST_TOKEN: usize = 16;

/// What the holder of a token may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A pipeline: may invalidate sources and read heads.
    Ci,
    /// A fetcher that calls the cache.
    Fetcher,
    /// A reconciler that calls the cache or a fetcher.
    Reconciler,
    /// May call every method.
    Admin,
}

impl Role {
    const ALL: [Self; 4] = [Self::Ci, Self::Fetcher, Self::Reconciler, Self::Admin];

    fn name(self) -> &'static str {
        match self {
            Self::Ci => "ci",
            Self::Fetcher => "fetcher",
            Self::Reconciler => "reconciler",
            Self::Admin => "admin",
        }
    }
}

/// For each method, the roles that may call it besides [`Role::Admin`]. Only an admin may call a
/// method that is not listed.
pub type Rights = &'static [(&'static str, &'static [Role])];

/// A value of `--accept-token`: `ROLE=FILE`.
#[derive(Debug, Clone)]
pub struct TokenFile(Role, PathBuf);

impl FromStr for TokenFile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.split_once('=').and_then(|(role, path)| {
            Some(Self(Role::ALL.into_iter().find(|known| known.name() == role)?, path.into()))
        });
        parsed.ok_or("expected ROLE=FILE, where ROLE is ci, fetcher, reconciler or admin")
    }
}

/// Tokens are compared by hash, so that the time of a comparison reveals nothing about a token.
type Hash = [u8; 32];
type Hashes = HashSet<Hash>;

/// The tokens that a listener accepts.
pub(crate) enum Tokens {
    Files(Vec<(Role, Reloaded<Hashes>)>),
    /// A single admin token, which exists only in this process.
    Own(Hash),
}

impl Tokens {
    pub fn open(files: &[TokenFile]) -> Result<Self, reload::Error> {
        let open = |TokenFile(role, path): &TokenFile| {
            Ok((
                *role,
                open(path.clone(), |contents| {
                    Ok(valid_lines(contents).iter().map(|token| hash(token)).collect())
                })?,
            ))
        };
        files.iter().map(open).collect::<Result<_, _>>().map(Self::Files)
    }

    pub fn own(token: &str) -> Self {
        Self::Own(hash(token))
    }

    fn roles(&self, token: &Hash) -> Vec<Role> {
        match self {
            Self::Own(own) => Vec::from_iter((own == token).then_some(Role::Admin)),
            Self::Files(files) => files
                .iter()
                .filter(|(_, tokens)| tokens.get().contains(token))
                .map(|file| file.0)
                .collect(),
        }
    }
}

/// A file has one token on each line, so that an old and a new token can both be valid for a time.
fn lines(contents: &[Vec<u8>]) -> Vec<String> {
    let text = String::from_utf8_lossy(contents.first().map_or(&[], Vec::as_slice));
    text.trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(Into::into)
        .collect()
}

/// Opens a file of shared secrets. The rules of a token file apply: one on each line, and at least
/// 16 characters.
pub fn secrets(path: PathBuf) -> Result<Reloaded<Vec<String>>, reload::Error> {
    open(path, |contents| Ok(valid_lines(contents)))
}

/// Opens a token file. At startup, an invalid line is an error.
fn open<T>(path: PathBuf, parse: reload::Parse<T>) -> Result<Reloaded<T>, reload::Error> {
    Reloaded::open(vec![path.clone()], |contents| {
        lines(contents).iter().try_for_each(|line| check(line).map(drop))
    })?;
    Reloaded::open(vec![path], parse)
}

/// Skips invalid lines. Refusing the whole file at a reload would keep revoked tokens valid.
fn valid_lines(contents: &[Vec<u8>]) -> Vec<String> {
    let mut lines = lines(contents);
    lines.retain(|line| {
        check(line)
            .inspect_err(|why| tracing::warn!("ignoring a line of a token file: {why}"))
            .is_ok()
    });
    lines
}

pub(crate) fn check(token: &str) -> Result<&str, String> {
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(format!(
            "a token needs at least {SHORTEST_TOKEN} ASCII characters, and no space"
        ));
    }
    Ok(token)
}

fn hash(token: &str) -> Hash {
    Sha256::digest(token).into()
}

#[derive(Clone)]
pub(crate) struct Authorizer {
    pub tokens: Arc<Tokens>,
    pub rights: Rights,
    pub refusals: Outcomes,
}

impl Authorizer {
    fn authorize(&self, token: Option<&Hash>, method: &str) -> Result<(), Status> {
        let allowed =
            self.rights.iter().find(|(name, _)| *name == method).map_or(&[][..], |right| right.1);
        let roles = token.map(|token| self.tokens.roles(token));
        let (outcome, refusal) = match roles.as_deref() {
            Some(roles)
                if roles.iter().any(|role| *role == Role::Admin || allowed.contains(role)) =>
            {
                return Ok(());
            }
            None => (
                "NoToken",
                Status::unauthenticated("this call needs the header `authorization: Bearer TOKEN`"),
            ),
            Some([]) => {
                ("UnknownToken", Status::unauthenticated("this service does not accept the token"))
            }
            Some([role, ..]) => (
                "Forbidden",
                Status::permission_denied(format!("a {} token may not call {method}", role.name())),
            ),
        };
        self.refusals.count(outcome, 1);
        Err(refusal)
    }
}

/// Refuses an unauthorized call before reading its body, and ends a stream whose token is revoked.
pub(crate) async fn require_token(
    State(authorizer): State<Authorizer>,
    request: Request,
    next: Next,
) -> Response {
    let header =
        request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| hash(token.trim()));
    let method = request.uri().path().rsplit('/').next().unwrap_or_default().to_owned();
    if let Err(refusal) = authorizer.authorize(token.as_ref(), &method) {
        return refusal.into_http();
    }
    let (for_request, name) = (authorizer.clone(), method.clone());
    let request = request.map(|body| {
        let frames = BodyStream::new(body).map(move |frame| {
            for_request.authorize(token.as_ref(), &name).map_err(axum::Error::new).and(frame)
        });
        Body::new(StreamBody::new(frames))
    });
    let response = next.run(request).await;
    if response.headers().contains_key(Status::GRPC_STATUS) {
        return response;
    }
    response.map(|body| {
        let frames = BodyStream::new(body).scan(false, move |ended, frame| {
            std::future::ready((!*ended).then(
                || match authorizer.authorize(token.as_ref(), &method) {
                    Ok(()) => frame,
                    Err(refusal) => {
                        *ended = true;
                        let mut trailers = http::HeaderMap::new();
                        refusal.add_header(&mut trailers).map_err(axum::Error::new)?;
                        Ok(Frame::trailers(trailers))
                    }
                },
            ))
        });
        Body::new(StreamBody::new(frames))
    })
}
