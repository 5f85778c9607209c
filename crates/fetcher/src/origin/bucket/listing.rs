//! Reads the whole listing of a source's objects, or fails.
//!
//! An object that is missing from a listing is deleted from the cluster. So a page must say that it is
//! the last, and an answer that lacks a required element is no page.

use std::collections::HashSet;

use freshet_manifest::is_manifest;
use freshet_proto::Digest;
use serde::Deserialize;
use serde_json::json;

use super::address::Service;
use super::client::{BucketClient, Object, unquoted};
use crate::error::Error;

/// Pages may be short, or have only the markers of folders.
const MAX_PAGES: usize = 1000;
const ARCHIVES: [&str; 4] = [".tar", ".tar.gz", ".tgz", ".zip"];

/// The objects of a source, in order of their keys.
#[derive(PartialEq)]
pub struct Listing {
    /// What begins every key. `None` if the source's URL names one object.
    folder: Option<String>,
    pub objects: Vec<Object>,
}

struct Page {
    objects: Vec<Object>,
    /// `None` on the last page.
    next: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct S3Page {
    is_truncated: bool,
    next_continuation_token: Option<String>,
    key_count: Option<usize>,
    #[serde(default)]
    contents: Vec<S3Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct S3Object {
    key: String,
    size: u64,
    #[serde(default, rename = "ETag")]
    etag: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AzurePage {
    blobs: AzureBlobs,
    next_marker: String,
}

#[derive(Deserialize)]
struct AzureBlobs {
    #[serde(default, rename = "Blob")]
    all: Vec<AzureBlob>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AzureBlob {
    name: String,
    properties: AzureProperties,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AzureProperties {
    #[serde(rename = "Content-Length")]
    size: u64,
    #[serde(default)]
    etag: String,
    resource_type: Option<String>,
}

impl Listing {
    /// The objects in the folder that the source's URL names, or the object of that name. The likelier
    /// of the two is tried first.
    pub async fn read(client: &BucketClient<'_>) -> Result<Self, Error> {
        let (prefix, url) = (client.address.prefix, &client.address.origin.url);
        let is_folder = prefix.is_empty() || prefix.ends_with('/');
        let folder = Some(if is_folder { prefix.into() } else { format!("{prefix}/") });
        let is_file = is_manifest(prefix) || ARCHIVES.iter().any(|ending| prefix.ends_with(ending));
        let tries = match (is_folder, is_file) {
            (true, _) => vec![folder],
            (false, true) => vec![None, folder],
            (false, false) => vec![folder, None],
        };
        let mut listing = Self { folder: None, objects: Vec::new() };
        for folder in tries {
            if listing.objects.is_empty() {
                let objects = match &folder {
                    Some(folder) => objects_in(client, folder).await?,
                    None => Vec::from_iter(object_named(client, prefix).await?),
                };
                listing = Self { folder, objects };
            }
        }
        if listing.objects.is_empty() {
            return Err(Error::Missing(format!("{url} has no objects")));
        } else if let Some(object) = listing.objects.iter().find(|it| it.etag.is_empty()) {
            return Err(Error::Protocol(format!(
                "the listing of {url} has no ETag for {:?}",
                object.key
            )));
        }
        let limit = client.context.web.args.max_download_size;
        match listing.objects.iter().find(|it| it.size > limit as u64) {
            Some(object) => {
                Err(Error::TooLarge { url: format!("{:?} of {url}", object.key), limit })
            }
            None => Ok(listing),
        }
    }

    /// The validator of the source. The cache stores it, so another formula downloads every bucket again.
    pub fn etag(&self) -> String {
        let entries: Vec<_> = self.objects.iter().map(Object::id).map(|it| it.hex()).collect();
        Digest::of(entries.concat()).hex()
    }

    /// The object, if the source's URL names an object and not a folder.
    pub fn only_object(&self) -> Option<&Object> {
        self.objects.first().filter(|_| self.folder.is_none())
    }

    /// The path of `object` in the source.
    pub fn path_of<'a>(&self, object: &'a Object) -> &'a str {
        object.key.strip_prefix(self.folder.as_deref().unwrap_or_default()).unwrap_or(&object.key)
    }
}

impl Object {
    /// Changes whenever the object does.
    pub fn id(&self) -> Digest {
        Digest::of(json!([self.key, self.size, self.etag]).to_string())
    }
}

async fn object_named(client: &BucketClient<'_>, key: &str) -> Result<Option<Object>, Error> {
    // Of the keys that begin with a name, the name itself is listed first.
    Ok(page(client, key, "").await?.objects.into_iter().find(|it| it.key == key && it.size > 0))
}

async fn objects_in(client: &BucketClient<'_>, folder: &str) -> Result<Vec<Object>, Error> {
    let (url, limits) = (&client.address.origin.url, client.context.clients.limits);
    let too_large = |limit| Error::BucketTooLarge { url: url.clone(), limit };
    let (mut all, mut tokens, mut token) = (Vec::new(), HashSet::new(), String::new());
    while tokens.len() < MAX_PAGES && tokens.insert(Digest::of(&token)) {
        let Page { objects, next } = page(client, folder, &token).await?;
        if objects
            .iter()
            .any(|it| !it.key.starts_with(folder) || it.key.len() > 4096 || it.etag.len() > 1024)
        {
            return Err(Error::Protocol(format!(
                "the listing of {url} has an object that was not asked for"
            )));
        }
        all.extend(objects.into_iter().filter(|it| !it.key.ends_with('/')));
        if all.len() > limits.files {
            return Err(too_large(format!("{} objects (--max-files)", limits.files)));
        } else if all.iter().fold(0, |sum, it| it.size.saturating_add(sum))
            > limits.unpacked_bytes as u64
        {
            return Err(too_large(format!(
                "{} bytes (--max-unpacked-size)",
                limits.unpacked_bytes
            )));
        }
        let Some(next) = next else { return Ok(without_folder_markers(all)) };
        token = next;
    }
    Err(cut_short(url))
}

/// Some programs mark a folder with an empty object of the folder's name. The result is sorted.
fn without_folder_markers(mut objects: Vec<Object>) -> Vec<Object> {
    let keys = objects.iter().map(|it| &it.key);
    let folders: HashSet<_> =
        keys.flat_map(|key| key.match_indices('/').map(|(at, _)| Digest::of(&key[..at]))).collect();
    objects.retain(|it| it.size > 0 || !folders.contains(&Digest::of(&it.key)));
    objects.sort();
    objects
}

async fn page(client: &BucketClient<'_>, prefix: &str, token: &str) -> Result<Page, Error> {
    let object = |key, size, etag: String| Object { key, size, etag: unquoted(&etag).into() };
    if client.address.service == Service::Azure {
        let query =
            [("restype", "container"), ("comp", "list"), ("prefix", prefix), ("marker", token)];
        let AzurePage { blobs, next_marker } = client.list(&query).await?.into_xml().await?;
        let files = blobs
            .all
            .into_iter()
            .filter(|it| it.properties.resource_type.as_deref() != Some("directory"));
        let objects =
            files.map(|it| object(it.name, it.properties.size, it.properties.etag)).collect();
        return Ok(Page { objects, next: Some(next_marker).filter(|it| !it.is_empty()) });
    }
    let query = [("list-type", "2"), ("prefix", prefix), ("continuation-token", token)];
    let page: S3Page = client.list(&query).await?.into_xml().await?;
    let next = page.next_continuation_token.filter(|it| page.is_truncated && !it.is_empty());
    if page.is_truncated && next.is_none()
        || page.key_count.is_some_and(|it| it > page.contents.len())
    {
        return Err(cut_short(&client.address.origin.url));
    }
    Ok(Page {
        objects: page.contents.into_iter().map(|it| object(it.key, it.size, it.etag)).collect(),
        next,
    })
}

fn cut_short(url: &str) -> Error {
    Error::Body { url: url.into(), cause: "the listing is cut short, or never ends".into() }
}
