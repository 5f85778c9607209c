//! Sends signed requests to one bucket.
//!
//! `object_store` signs the requests, but does not send them. Its listing would take a page that is cut
//! short for the last one, and its downloads would bypass the limits on memory.

use bytes::Bytes;
use freshet_proto::OriginUrl;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, ETAG, IF_MATCH};
use http::{HeaderValue, Request, StatusCode};
use object_store::aws::AwsCredential;
use object_store::azure::{AzureAccessKey, AzureAuthorizer, AzureCredential};

use super::address::{Address, Service, is_name};
use crate::error::Error;
use crate::login::sign_for_aws;
use crate::origin::FetchContext;
use crate::web::{Access, Response, credential_text};

/// The key in a source's memory for the region that the server has named.
const REGION: &str = "region";
const AZURE_VERSION: &str = "2023-11-03";
/// Words of the services' documented errors in lower case, and what each error means.
const CAUSES: [(&str, &str); 8] = [
    ("invalidaccesskeyid", "the access key does not exist"),
    ("signaturedoesnotmatch", "the secret key is wrong"),
    ("expiredtoken", "the session token has expired"),
    ("invalidtoken", "the session token is not valid"),
    ("requesttimetooskewed", "this machine's clock is wrong"),
    ("authorizationheadermalformed", "the region is wrong"),
    ("authenticationfailed", "the key or the SAS token is wrong or has expired"),
    ("invalidobjectstate", "the object is archived"),
];

/// One entry of a listing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub key: String,
    pub size: u64,
    /// Without quotes.
    pub etag: String,
}

pub struct BucketClient<'a> {
    pub context: &'a FetchContext<'a>,
    pub address: Address<'a>,
}

pub fn unquoted(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

impl<'a> BucketClient<'a> {
    pub fn new(context: &'a FetchContext<'a>, address: Address<'a>) -> Result<Self, Error> {
        let (provider, keys): (_, &[_]) = match address.service {
            Service::S3 => ("aws", &["accesskey", "AWS_ACCESS_KEY_ID"]),
            Service::Google => {
                ("gcp", &["serviceaccount", "accesskey", "AWS_ACCESS_KEY_ID", "token"])
            }
            Service::Azure => ("azure", &["accountKey", "sasKey", "clientSecret", "token"]),
        };
        let source = context.source;
        if source.identity.as_ref().is_some_and(|it| it.provider != provider) {
            return Err(Error::Source(format!(
                "identity.provider must be {provider} for this bucket"
            )));
        }
        let is_for_tls = |key: &String| matches!(&**key, "ca.crt" | "tls.crt" | "tls.key");
        let has_login =
            source.credentials.as_ref().is_some_and(|it| !it.keys.keys().all(is_for_tls));
        if has_login && keys.iter().all(|key| credential_text(source, key).is_none()) {
            return Err(Error::Credentials(match address.service {
                Service::S3 => "needs accesskey and secretkey for an S3 bucket",
                Service::Google => {
                    "needs serviceaccount, or accesskey and secretkey, for a Google bucket"
                }
                Service::Azure => {
                    "needs accountKey, sasKey, or tenantId, clientId and clientSecret for Azure"
                }
            }));
        }
        Ok(Self { context, address })
    }

    /// One page of the listing.
    pub async fn list(&self, query: &[(&str, &str)]) -> Result<Response, Error> {
        let region = self.region();
        let mut response = self.get("", query, None).await?;
        let named =
            response.header("x-amz-bucket-region").filter(|it| *it != region && is_name(it));
        if let Some(named) = named.filter(|_| !response.is_content()) {
            if !self.address.origin.region.is_empty() {
                let url = &self.address.origin.url;
                return Err(Error::Source(format!(
                    "{url} is in the region {named}, and not in {region}"
                )));
            }
            self.context.memory.put(REGION, named.to_owned());
            response = self.get("", query, None).await?;
        }
        self.accept(response)
    }

    /// `None` if the object is not as it was listed.
    pub async fn object(&self, object: &Object) -> Result<Option<Response>, Error> {
        // Google and R2 decode an object that is stored compressed, unless the request accepts gzip.
        // Other servers may compress any object if it does.
        for encoding in ["identity", "gzip"] {
            let response = self.get(&object.key, &[], Some((&object.etag, encoding))).await?;
            if matches!(response.status, StatusCode::NOT_FOUND | StatusCode::PRECONDITION_FAILED) {
                continue;
            }
            // Not every compatible server heeds `If-Match`.
            let response = self.accept(response)?;
            if response.size() as u64 == object.size
                && response.header(ETAG).is_none_or(|etag| unquoted(etag) == object.etag)
            {
                return Ok(Some(response));
            }
        }
        Ok(None)
    }

    fn region(&self) -> String {
        match &*self.address.origin.region {
            "" => self.context.memory.get(REGION).unwrap_or_else(|| "us-east-1".into()),
            named => named.into(),
        }
    }

    fn accept(&self, response: Response) -> Result<Response, Error> {
        let (url, status) = (response.last.to_string(), response.status);
        let cause = CAUSES.iter().find(|(words, _)| response.says(words)).map(|(_, cause)| *cause);
        match (status.as_u16(), cause) {
            _ if response.is_content() => Ok(response),
            (_, Some(cause)) => Err(Error::Denied(format!("{url} answered {status}: {cause}"))),
            (404, None) => Err(Error::Missing(format!(
                "{url} answered {status}: the bucket does not exist, or endpoint has more than the server's URL"
            ))),
            (401 | 403, None) => Err(Error::Denied(format!(
                "{url} answered {status}: reading {} needs the rights to list and to get objects",
                self.address.origin.url
            ))),
            _ => Err(Error::Status { url, status, retry_after: response.retry_after() }),
        }
    }

    /// For an object, `wanted` has its ETag and the encoding to accept.
    async fn get(
        &self,
        key: &str,
        query: &[(&str, &str)],
        wanted: Option<(&str, &'static str)>,
    ) -> Result<Response, Error> {
        let region = self.region();
        let url = self.address.url(&region, key, query)?;
        let mut request = Request::get(url.expose().as_str());
        if let Some((etag, _)) = wanted {
            request = request.header(IF_MATCH, format!("\"{etag}\""));
        }
        if self.address.service == Service::Azure {
            request = request.header("x-ms-version", AZURE_VERSION);
        }
        let invalid =
            |_| Error::Protocol(format!("{url} has a name or an ETag that cannot be sent"));
        let request = request.body(Bytes::new()).map_err(invalid)?;
        let (mut request, mut access) = Box::pin(self.authorize(request, &url, &region)).await?;
        // A proxy may change these two, so they are not signed.
        request.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        if let Some((_, encoding)) = wanted {
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
            access = access.without_decoding();
        }
        self.context.web.send_directly(&request, &access).await
    }

    async fn authorize(
        &self,
        mut request: Request<Bytes>,
        url: &OriginUrl,
        region: &str,
    ) -> Result<(Request<Bytes>, Access), Error> {
        let FetchContext { source, logins, access, .. } = self.context;
        let key =
            |names: [&str; 2]| names.into_iter().find_map(|name| credential_text(source, name));
        let signed = |request| Ok((request, access.without_authorization()));
        let token = match (self.address.service, &source.identity) {
            (Service::S3, Some(identity)) => {
                let keys = logins.aws_storage(identity, url, region).await?;
                return signed(sign_for_aws(request, &keys, "s3", region)?);
            }
            (Service::S3, None) => None,
            (Service::Google, _) => logins.gcp_storage(url).await?,
            (Service::Azure, _) => logins.azure_storage(url).await?,
        };
        if let Some(token) = token {
            return Ok((request, access.with_authorization(format!("Bearer {token}").as_bytes())?));
        } else if self.address.service != Service::Azure {
            if let Some(id) = key(["accesskey", "AWS_ACCESS_KEY_ID"]) {
                let secret = key(["secretkey", "AWS_SECRET_ACCESS_KEY"]);
                let keys = AwsCredential {
                    key_id: id.into(),
                    secret_key: secret
                        .ok_or(Error::Credentials("needs both accesskey and secretkey"))?
                        .into(),
                    token: key(["sessiontoken", "AWS_SESSION_TOKEN"]).map(Into::into),
                };
                return signed(sign_for_aws(request, &keys, "s3", region)?);
            }
        } else if let Some(key) = credential_text(source, "accountKey") {
            return signed(sign_for_azure(request, url, key)?);
        } else if let Some(token) = credential_text(source, "sasKey") {
            // The portal prints the token alone, after a question mark, or in a URL.
            let token = token.rsplit('?').next().unwrap_or_default();
            let separator = if url.expose().query().is_some() { '&' } else { '?' };
            let with_token = format!("{}{separator}{token}", url.expose()).parse();
            *request.uri_mut() =
                with_token.map_err(|_| Error::Credentials("has a sasKey that is no query"))?;
            return signed(request);
        }
        Ok((request, access.clone()))
    }
}

fn sign_for_azure(
    request: Request<Bytes>,
    url: &OriginUrl,
    key: &str,
) -> Result<Request<Bytes>, Error> {
    let invalid = || Error::Credentials("has an accountKey that is not base64");
    let key = AzureCredential::AccessKey(AzureAccessKey::try_new(key).map_err(|_| invalid())?);
    // An emulator has the account in its path.
    let account = match url.expose().domain().filter(|host| host.contains(".blob.")) {
        Some(host) => host.split('.').next().map(|it| it.trim_end_matches("-secondary")),
        None => url.expose().path().split('/').nth(1),
    };
    let mut request = request.map(Into::into);
    AzureAuthorizer::new(&key, account.unwrap_or_default())
        .try_authorize(&mut request)
        .map_err(|_| invalid())?;
    Ok(request.map(|_| Bytes::new()))
}
