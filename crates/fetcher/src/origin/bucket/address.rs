//! Where a bucket is, and the URLs of its listing and its objects. No I/O.

use std::fmt::Write;

use freshet_proto::{OriginUrl, v1};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::Error;
use crate::login::aws_domain_of;

/// A signature covers the URL as the server would write it, with only these characters unescaped.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    S3,
    Google,
    Azure,
}

pub struct Address<'a> {
    pub origin: &'a v1::BucketOrigin,
    pub service: Service,
    bucket: &'a str,
    /// What follows the bucket's name and its slash.
    pub prefix: &'a str,
}

/// Whether `text` is safe as a part of a host name or a path.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

impl<'a> Address<'a> {
    pub fn of(origin: &'a v1::BucketOrigin) -> Result<Self, Error> {
        let (scheme, rest) = origin.url.split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let service = match scheme {
            "s3" => Some(Service::S3),
            "gs" => Some(Service::Google),
            "az" if !origin.endpoint.is_empty() => Some(Service::Azure),
            _ => None,
        };
        let is_plain = is_name(bucket)
            && !prefix.contains('?')
            && !origin.endpoint.contains(['?', '#'])
            && (origin.region.is_empty() || is_name(&origin.region));
        let service = service.filter(|_| is_plain).ok_or_else(|| {
            Error::Source(
                "a bucket must be s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, or az://CONTAINER/PREFIX \
                 with an endpoint, with no query, and with a plain name as its region"
                    .into(),
            )
        })?;
        Ok(Self { origin, service, bucket, prefix })
    }

    /// The URL of the object `key`, or with an empty key of the bucket itself.
    pub fn url(&self, region: &str, key: &str, query: &[(&str, &str)]) -> Result<OriginUrl, Error> {
        if key.split('/').any(|name| name == "." || name == "..") {
            return Err(Error::Source(format!("the object {key:?} has . or .. in its name")));
        }
        let (bucket, domain) = (self.bucket, aws_domain_of(region));
        let mut url = match (self.origin.endpoint.trim_end_matches('/'), self.service) {
            ("", Service::Google) => format!("https://storage.googleapis.com/{bucket}"),
            // Amazon's certificate covers one label, and a host name has no capitals.
            ("", _) if bucket.contains(|c: char| c.is_ascii_uppercase() || "._".contains(c)) => {
                format!("https://s3.{region}.{domain}/{bucket}")
            }
            ("", _) => format!("https://{bucket}.s3.{region}.{domain}"),
            (endpoint, _) if self.origin.virtual_hosted => {
                endpoint.replacen("://", &format!("://{bucket}."), 1)
            }
            (endpoint, _) => format!("{endpoint}/{bucket}"),
        };
        if !key.is_empty() {
            let _ = write!(url, "/{}", utf8_percent_encode(key, RESERVED_IN_PATH));
        }
        for (index, (name, value)) in
            query.iter().filter(|(_, value)| !value.is_empty()).enumerate()
        {
            let separator = if index == 0 { '?' } else { '&' };
            let _ = write!(url, "{separator}{name}={}", utf8_percent_encode(value, RESERVED));
        }
        url.parse().map_err(|_| {
            Error::Source(
                "endpoint must be a URL such as https://HOST:PORT, with no user name, and with a host \
                 name if virtualHosted is set"
                    .into(),
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_has_its_own_host_and_a_key_stays_in_the_path() {
        for (url, endpoint, virtual_hosted, region, expected) in [
            ("s3://b/p", "", false, "eu-west-1", "https://b.s3.eu-west-1.amazonaws.com"),
            ("s3://b.c", "", false, "cn-north-1", "https://s3.cn-north-1.amazonaws.com.cn/b.c"),
            ("s3://b", "http://a.test:9000/", false, "auto", "http://a.test:9000/b"),
            ("s3://b", "https://a.test", true, "auto", "https://b.a.test"),
            ("gs://b", "", false, "auto", "https://storage.googleapis.com/b"),
            ("az://b", "http://a.test/account", false, "", "http://a.test/account/b"),
        ] {
            let origin = v1::BucketOrigin {
                url: url.into(),
                endpoint: endpoint.into(),
                virtual_hosted,
                ..Default::default()
            };
            let address = Address::of(&origin).unwrap();
            let url = address.url(region, "a b/~c+d?e#%", &[("x", ""), ("y", "/ &")]).unwrap();
            assert_eq!(
                url.expose().as_str(),
                format!("{expected}/a%20b/~c%2Bd%3Fe%23%25?y=%2F%20%26")
            );
            assert!(address.url(region, "a/../b", &[]).is_err());
        }
    }
}
