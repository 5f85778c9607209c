//! The objects in a bucket of S3 or a compatible server, of Google Cloud Storage, or of Azure.
//!
//! A poll is one `listing`, whose names, sizes and ETags together are the validator. After a change,
//! the objects that the source's clone lacks are downloaded (`objects`). A bucket has no snapshots, so
//! the listing is then read again, and the content counts only if the listing is still the same.

mod address;
mod client;
mod listing;
mod objects;

use async_trait::async_trait;
use freshet_proto::v1;

use self::address::Address;
use self::client::BucketClient;
use self::listing::Listing;
use self::objects::StoredObjects;
use super::files::Files;
use super::{Download, FetchContext, Origin, Validators};
use crate::error::Error;

/// How often one fetch starts again because the bucket has changed under it.
const ATTEMPTS: usize = 3;

#[async_trait]
impl Origin for v1::BucketOrigin {
    fn url(&self) -> Result<String, Error> {
        Address::of(self).map(|_| self.url.clone())
    }

    async fn fetch(&self, context: &FetchContext<'_>) -> Result<Option<Download>, Error> {
        let client = BucketClient::new(context, Address::of(self)?)?;
        let mut listing = Listing::read(&client).await?;
        if context.has_etag(&listing.etag()) {
            StoredObjects::keep(context).await;
            return Ok(None);
        }
        let stored = StoredObjects::open(context).await?;
        // A forced fetch trusts no ETag if the listing shows nothing new.
        if context.known.is_none() && stored.equals(&listing) {
            stored.clear().await?;
        }
        for _ in 0..ATTEMPTS {
            let content = download(&client, &listing, &stored).await?;
            let before = std::mem::replace(&mut listing, Listing::read(&client).await?);
            let blob = match content {
                _ if listing != before => continue,
                Downloaded::Folder => stored.blob(&listing).await?,
                Downloaded::Object(files) => files.into_blob(context.clients.limits).await?,
                Downloaded::NotAsListed(key) => {
                    let cause =
                        format!("the object {key:?} is absent, or differs from its listing");
                    return Err(Error::Body { url: self.url.clone(), cause });
                }
            };
            let validators = Validators::tag(listing.etag());
            return Ok(Some(Download { blob, version: String::new(), validators }));
        }
        Err(Error::Body {
            url: self.url.clone(),
            cause: "the objects changed each time they were read".into(),
        })
    }
}

enum Downloaded {
    /// The objects are in the clone.
    Folder,
    /// The source's URL names one object, which may be an archive.
    Object(Files),
    /// The object with this key has changed, or is gone.
    NotAsListed(String),
}

async fn download(
    client: &BucketClient<'_>,
    listing: &Listing,
    stored: &StoredObjects<'_>,
) -> Result<Downloaded, Error> {
    let Some(object) = listing.only_object() else {
        return Ok(stored
            .update(client, listing)
            .await?
            .map_or(Downloaded::Folder, Downloaded::NotAsListed));
    };
    let Some(response) = client.object(object).await? else {
        return Ok(Downloaded::NotAsListed(object.key.clone()));
    };
    let mut files = Files::new(client.context.web);
    files
        .add(
            object.key.rsplit('/').next().unwrap_or_default().into(),
            response.into_body_and_digest()?,
        )
        .await?;
    Ok(Downloaded::Object(files))
}
