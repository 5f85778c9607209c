//! The pull side of the OCI distribution API, for one repository.

use std::collections::HashMap;

use freshet_proto::{Digest, OriginUrl};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde::Deserialize;

use super::login::Login;
use crate::error::Error;
use crate::origin::api::{MAX_PAGES, too_many_pages};
use crate::origin::{FetchContext, escape};
use crate::web::{Body, Response};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_LAYERS: usize = 1000;

/// An image manifest, which has `layers`, or an index, which has `manifests`.
#[derive(Deserialize)]
pub struct Manifest {
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    #[serde(default)]
    pub manifests: Vec<Descriptor>,
}

#[derive(Clone, Deserialize)]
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
    context: &'a FetchContext<'a>,
    /// The repository as the source names it.
    pub name: &'a str,
    /// The repository's URL, which ends in `/v2/<path>/`.
    base: OriginUrl,
    login: Login,
}

impl<'a> Registry<'a> {
    pub async fn new(
        context: &'a FetchContext<'a>,
        name: &'a str,
        plain_http: bool,
    ) -> Result<Self, Error> {
        let (base, server, path) = Self::locate(name, plain_http)?;
        let login = Login::new(context, &base, server, &path).await?;
        Ok(Self { context, name, base, login })
    }

    /// A repository that the index at `own` names. See [`Login::elsewhere`] for its credentials.
    pub fn listed_by(
        own: &OriginUrl,
        context: &'a FetchContext<'a>,
        name: &'a str,
        plain_http: bool,
    ) -> Result<Self, Error> {
        let (base, server, path) = Self::locate(name, plain_http).map_err(|why| {
            Error::Protocol(format!("the index of {own} has an oci URL that is not usable: {why}"))
        })?;
        let login = Login::elsewhere(context, context.access.for_url(own, &base), server, &path)?;
        Ok(Self { context, name, base, login })
    }

    /// The URL, the server and the path of a repository.
    fn locate(name: &str, plain_http: bool) -> Result<(OriginUrl, &str, String), Error> {
        let wrong = || {
            Error::Source(
                "an OCI repository must be host/path, in lower case and with no tag".into(),
            )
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
        Ok((base, server, path))
    }

    /// The digest that a tag has now. A digest needs no request.
    pub async fn resolve(&self, reference: &str) -> Result<Option<Digest>, Error> {
        if let Ok(digest) = reference.parse() {
            return Ok(Some(digest));
        }
        let path = format!("manifests/{}", escape(reference)?);
        let Some(response) = self.find(Method::HEAD, &path).await? else { return Ok(None) };
        if let Some(digest) = response
            .header("docker-content-digest")
            .and_then(|digest| digest.parse().ok())
            .filter(|_| response.is_content())
        {
            return Ok(Some(digest));
        }
        response.into_body()?;
        // The header is optional.
        self.find(Method::GET, &path)
            .await?
            .map(|response| Ok(response.into_body_and_digest()?.1))
            .transpose()
    }

    /// Reads a manifest. `reference` is a digest, which is verified, or a tag that needs no
    /// escaping.
    pub async fn manifest(&self, reference: &str) -> Result<Option<Manifest>, Error> {
        let Some(response) = self.find(Method::GET, &format!("manifests/{reference}")).await?
        else {
            return Ok(None);
        };
        let (body, actual) = response.into_body_and_digest()?;
        if let Ok(digest) = reference.parse() {
            self.check(digest, actual)?;
        }
        let manifest = serde_json::from_slice(&body.read().await?)
            .ok()
            .filter(|manifest: &Manifest| manifest.layers.len() <= MAX_LAYERS);
        let wrong = || {
            Error::Protocol(format!(
                "{reference} of {} is not an OCI manifest with SHA-256 digests and at most \
                 {MAX_LAYERS} layers",
                self.name
            ))
        };
        manifest.map(Some).ok_or_else(wrong)
    }

    pub async fn blob(&self, layer: &Descriptor) -> Result<Body, Error> {
        let (body, actual) = self
            .send(Method::GET, &self.base.join(&format!("blobs/{}", layer.digest))?)
            .await?
            .into_body_and_digest()?;
        self.check(layer.digest, actual)?;
        if body.len() as u64 != layer.size {
            return Err(Error::Mismatch(format!(
                "{} of {} does not have the size that its manifest lists",
                layer.digest, self.name
            )));
        }
        Ok(body)
    }

    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut url, mut all) = (self.base.join("tags/list?n=1000")?, Vec::new());
        for _ in 0..MAX_PAGES {
            let response = self.send(Method::GET, &url).await?;
            let next = response.next_page();
            all.extend(response.into_json::<Page>().await?.tags.unwrap_or_default());
            let Some(next) = next else { return Ok(all) };
            url = url.join(&next)?;
        }
        Err(too_many_pages(self.name))
    }

    /// The manifests whose subject is `digest`. Without the referrers API, the fallback tag is
    /// used.
    pub async fn referrers(&self, digest: Digest) -> Result<Vec<Descriptor>, Error> {
        let index = match self
            .find(Method::GET, &format!("referrers/{digest}"))
            .await?
            .filter(Response::is_content)
        {
            Some(response) => Some(response.into_json().await?),
            None => self.manifest(&format!("sha256-{}", digest.hex())).await?,
        };
        Ok(index.map(|index| index.manifests).unwrap_or_default())
    }

    fn check(&self, digest: Digest, actual: Digest) -> Result<(), Error> {
        if actual == digest {
            return Ok(());
        }
        Err(Error::Mismatch(format!("{} returned content that does not match {digest}", self.name)))
    }

    /// `None` for a 404.
    async fn find(&self, method: Method, path: &str) -> Result<Option<Response>, Error> {
        let response = self.send(method, &self.base.join(&format!("./{path}"))?).await?;
        Ok(Some(response).filter(|response| response.status != StatusCode::NOT_FOUND))
    }

    /// Sends a request, and logs in after a refusal from the registry itself. A refusal from the target
    /// of a redirect gets no credentials.
    async fn send(&self, method: Method, url: &OriginUrl) -> Result<Response, Error> {
        let Self { context, base, login, .. } = self;
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MANIFESTS))]);
        let access = login.current(context).await?.for_url(base, url);
        let response = context.web.send(method.clone(), url, &access, headers.clone()).await?;
        if response.last.expose().origin() != base.expose().origin() {
            return Ok(response);
        }
        match login.after(context, &response).await? {
            Some(access) => {
                context.web.send(method, url, &access.for_url(base, url), headers).await
            }
            None => Ok(response),
        }
    }
}
