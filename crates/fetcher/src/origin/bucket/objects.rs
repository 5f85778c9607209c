//! Keeps a bucket's objects in the source's clone, so that a change downloads only what changed.
//!
//! An object's file is named by the object's id and the file's size. A file of another size is damaged,
//! and counts as absent.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use freshet_manifest::{Content, Problem};
use freshet_proto::{Digest, v1};
use futures::{FutureExt, StreamExt, stream};
use http::header::CONTENT_ENCODING;

use super::client::{BucketClient, Object};
use super::listing::Listing;
use crate::blocking::blocking;
use crate::error::Error;
use crate::origin::clones::{Lease, children, disk_error, name_of};
use crate::origin::encoded::Encoded;
use crate::origin::{Blob, FetchContext};

/// How many objects of one source are downloaded at once.
const CONCURRENCY: usize = 8;

pub struct StoredObjects<'a> {
    context: &'a FetchContext<'a>,
    lease: Lease<'a>,
}

impl<'a> StoredObjects<'a> {
    /// The source's id covers the name of its login. So a clone is not shared between logins, and
    /// outlasts a change of keys.
    pub async fn open(context: &'a FetchContext<'a>) -> Result<Self, Error> {
        let lease =
            context.clients.clones.lease(&context.source.source_id, &v1::Source::default()).await?;
        Ok(Self { context, lease })
    }

    /// Notes that the source still needs its clone.
    pub async fn keep(context: &FetchContext<'_>) {
        context.clients.clones.keep(&context.source.source_id, &v1::Source::default()).await;
    }

    /// The file and its size, by the id of each stored object.
    fn files(&self) -> HashMap<Digest, (PathBuf, usize)> {
        let file = |path: PathBuf| {
            let (id, size) = name_of(&path).split_once('-')?;
            let (id, size): (_, usize) = (format!("sha256:{id}").parse().ok()?, size.parse().ok()?);
            (fs::metadata(&path).ok()?.len() == size as u64).then_some((id, (path, size)))
        };
        children(self.lease.path()).filter_map(file).collect()
    }

    /// Whether exactly the objects of `listing` are stored.
    pub fn equals(&self, listing: &Listing) -> bool {
        let files = self.files();
        files.len() == listing.objects.len()
            && listing.objects.iter().all(|it| files.contains_key(&it.id()))
    }

    pub async fn clear(&self) -> Result<(), Error> {
        self.lease.clear().await?;
        self.lease.tidy().await
    }

    /// Stores the objects of `listing`, and no others. Stops at an object that is not as listed, and returns
    /// its key.
    pub async fn update(
        &self,
        client: &BucketClient<'_>,
        listing: &Listing,
    ) -> Result<Option<String>, Error> {
        let mut stored = self.files();
        let (kept, missing): (Vec<_>, Vec<_>) =
            listing.objects.iter().partition(|it| stored.contains_key(&it.id()));
        let kept: HashMap<_, _> = kept.iter().filter_map(|it| stored.remove(&it.id())).collect();
        let mut total: usize = kept.values().sum();
        let kept: HashSet<_> = kept.into_keys().collect();
        let stale: Vec<_> = children(self.lease.path()).filter(|it| !kept.contains(it)).collect();
        blocking(move || stale.iter().try_for_each(fs::remove_file).map_err(disk_error)).await?;

        let needed = self.lease.measure() + missing.iter().map(|it| it.size).sum::<u64>();
        let limit = self.context.clients.clones.limit_of_one();
        if needed > limit {
            return Err(Error::CloneTooLarge { url: client.address.origin.url.clone(), limit });
        }
        self.lease.reserve(needed).await?;
        let downloads: Vec<_> = missing
            .into_iter()
            .map(|object| self.download(client, object).map(move |size| (object, size)))
            .collect();
        let mut downloads = stream::iter(downloads).buffer_unordered(CONCURRENCY);
        let limit = self.context.clients.limits.unpacked_bytes;
        while let Some((object, size)) = downloads.next().await {
            let Some(size) = size? else { return Ok(Some(object.key.clone())) };
            total += size;
            if total > limit {
                return Err(Error::Content(Problem::TooLarge(limit).into()));
            }
        }
        self.lease.reserve(self.lease.measure()).await?;
        Ok(None)
    }

    /// Returns the size of the file. `None` if the object is not as listed.
    async fn download(
        &self,
        client: &BucketClient<'_>,
        object: &Object,
    ) -> Result<Option<usize>, Error> {
        let Some(response) = Box::pin(client.object(object)).await? else { return Ok(None) };
        // `gsutil cp -z` stores a file compressed. An archive often has the header by mistake.
        let is_encoded =
            response.header(CONTENT_ENCODING) == Some("gzip") && !object.key.ends_with("gz");
        let limit = if is_encoded { self.context.web.args.max_download_size } else { 0 };
        let (url, id, folder) =
            (response.last.to_string(), object.id(), self.lease.path().to_owned());
        let store = move |bytes, allowance| {
            let encoded = Encoded { bytes, url: url.clone(), limit, allowance };
            let bytes = if is_encoded { encoded.decoded()? } else { encoded.bytes };
            let mut file =
                tempfile::NamedTempFile::with_prefix_in("tmp_", &folder).map_err(disk_error)?;
            file.write_all(&bytes).map_err(disk_error)?;
            file.persist(folder.join(format!("{}-{}", id.hex(), bytes.len())))
                .map_err(disk_error)?;
            Ok(bytes.len())
        };
        Ok(Some(response.into_body()?.process(limit, store).await?.0))
    }

    /// The blob of the objects of `listing`, which must be stored.
    pub async fn blob(&self, listing: &Listing) -> Result<Blob, Error> {
        let stored = self.files();
        let file =
            |it| Some((listing.path_of(it).to_owned(), stored.get(&Object::id(it))?.clone()));
        let files: Vec<_> = (listing.objects.iter().map(file).collect::<Option<_>>())
            .ok_or(Error::Disk(std::io::ErrorKind::NotFound))?;
        let size = files.iter().map(|(_, (_, size))| size).sum();
        let (reservation, limits) =
            (self.context.web.spool.reserve(size).await, self.context.clients.limits);
        blocking(move || {
            let read = |(name, (path, _))| {
                Ok((name, fs::read::<PathBuf>(path).map_err(disk_error)?.into()))
            };
            let files = files.into_iter().map(read).collect::<Result<_, Error>>()?;
            Ok(Blob::new(Content::of_folder(files, &[], &limits)?.into_blob_parts(), reservation))
        })
        .await
    }
}
