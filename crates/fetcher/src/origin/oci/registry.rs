//! The pull side of the OCI distribution API, for one repository.

use std::collections::HashMap;

use bytes::Bytes;
use freshet_proto::{Digest, OriginUrl};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;

use super::login::Login;
use crate::error::Error;
use crate::origin::memory::{MAX_PAGES, too_many_pages};
use crate::origin::{Visit, escape};
use crate::web::Answer;

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_LAYERS: usize = 1000;

/// An image's, or an index.
#[derive(Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    #[serde(default)]
    pub manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default)]
    pub annotations: HashMap<String, String>,
}

pub struct Registry<'a> {
    visit: &'a Visit<'a>,
    /// As the source names it.
    pub name: &'a str,
    /// It ends in `/v2/<path>/`.
    base: OriginUrl,
    login: Login,
}

impl<'a> Registry<'a> {
    pub fn new(visit: &'a Visit<'a>, name: &'a str, plain_http: bool) -> Result<Self, Error> {
        let wrong = || {
            Error::Source("an OCI repository is host/path, in lower case and with no tag".into())
        };
        let (host, path) = name.split_once('/').ok_or_else(wrong)?;
        if host.contains(['?', '#', '\\'])
            || !path.split('/').all(|part| escape(part).is_ok_and(|escaped| escaped == part))
        {
            return Err(wrong());
        }
        let (server, path) = match host {
            "docker.io" | "index.docker.io" if !path.contains('/') => {
                ("registry-1.docker.io", format!("library/{path}"))
            }
            "docker.io" | "index.docker.io" => ("registry-1.docker.io", path.into()),
            _ => (host, path.into()),
        };
        let base = format!("{}://{server}/v2/{path}/", if plain_http { "http" } else { "https" })
            .parse()?;
        Ok(Self { visit, name, base, login: Login::new(visit, server, &path)? })
    }

    /// The digest that a tag has now. A digest needs no request.
    pub async fn resolve(&self, reference: &str) -> Result<Option<Digest>, Error> {
        if let Ok(digest) = reference.parse() {
            return Ok(Some(digest));
        }
        let path = format!("manifests/{}", escape(reference)?);
        let Some(answer) = self.find(Method::HEAD, &path).await? else { return Ok(None) };
        if let Some(digest) = answer
            .header("docker-content-digest")
            .and_then(|digest| digest.parse().ok())
            .filter(|_| answer.is_content())
        {
            return Ok(Some(digest));
        }
        answer.into_body()?;
        // The header is optional.
        self.find(Method::GET, &path)
            .await?
            .map(|answer| answer.into_body().map(Digest::of))
            .transpose()
    }

    /// `reference` is a tag of ours, or a digest, which is checked.
    pub async fn manifest(&self, reference: &str) -> Result<Option<Manifest>, Error> {
        let Some(answer) = self.find(Method::GET, &format!("manifests/{reference}")).await? else {
            return Ok(None);
        };
        let bytes = answer.into_body()?;
        if let Ok(digest) = reference.parse() {
            self.check(digest, &bytes)?;
        }
        let manifest = serde_json::from_slice(&bytes)
            .ok()
            .filter(|manifest: &Manifest| manifest.layers.len() <= MAX_LAYERS);
        let wrong = || {
            Error::Protocol(format!(
                "{reference} of {} is no OCI manifest of at most {MAX_LAYERS} layers with SHA-256",
                self.name
            ))
        };
        manifest.map(Some).ok_or_else(wrong)
    }

    pub async fn blob(&self, layer: &Descriptor) -> Result<Bytes, Error> {
        let bytes = self
            .send(Method::GET, &self.base.join(&format!("blobs/{}", layer.digest))?)
            .await?
            .into_body()?;
        self.check(layer.digest, &bytes)?;
        if bytes.len() as u64 != layer.size {
            return Err(Error::Mismatch(format!(
                "{} of {} has another size than its manifest says",
                layer.digest, self.name
            )));
        }
        Ok(bytes)
    }

    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut url, mut all) = (self.base.join("tags/list?n=1000")?, Vec::new());
        for _ in 0..MAX_PAGES {
            let answer = self.send(Method::GET, &url).await?;
            let next = answer.next_page();
            all.extend(answer.into_json::<Page>()?.tags.unwrap_or_default());
            let Some(next) = next else { return Ok(all) };
            url = url.join(&next)?;
        }
        Err(too_many_pages(self.name))
    }

    /// The manifests that name `digest` as their subject, by the API or else by its tag.
    pub async fn referrers(&self, digest: Digest) -> Result<Vec<Descriptor>, Error> {
        let index = match self
            .find(Method::GET, &format!("referrers/{digest}"))
            .await?
            .filter(Answer::is_content)
        {
            Some(answer) => Some(answer.into_json()?),
            None => self.manifest(&format!("sha256-{}", digest.hex())).await?,
        };
        Ok(index.map(|index| index.manifests).unwrap_or_default())
    }

    fn check(&self, digest: Digest, bytes: &[u8]) -> Result<(), Error> {
        if Digest::of(bytes) == digest {
            return Ok(());
        }
        Err(Error::Mismatch(format!("{} gave other bytes for {digest}", self.name)))
    }

    /// `None` for a 404.
    async fn find(&self, method: Method, path: &str) -> Result<Option<Answer>, Error> {
        let answer = self.send(method, &self.base.join(&format!("./{path}"))?).await?;
        Ok(Some(answer).filter(|answer| answer.status != StatusCode::NOT_FOUND))
    }

    /// Logs in if it is challenged, but only by the registry itself, and not by where that redirects.
    async fn send(&self, method: Method, url: &OriginUrl) -> Result<Answer, Error> {
        let Self { visit, base, login, .. } = self;
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MANIFESTS))]);
        let answer = visit
            .web
            .send(method.clone(), url, &login.current(visit).toward(base, url), headers.clone())
            .await?;
        if answer.status != StatusCode::UNAUTHORIZED
            || answer.last.expose().origin() != base.expose().origin()
        {
            return Ok(answer);
        }
        visit
            .web
            .send(method, url, &login.renew(visit, &answer).await?.toward(base, url), headers)
            .await
    }
}
