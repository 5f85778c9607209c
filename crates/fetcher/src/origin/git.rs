//! One commit of a Git repository, fetched with the `git` program. Nothing is checked out, so no
//! hook or filter runs.
//!
//! A poll asks the server for the commit of a ref (`refs`, `client`). A new commit is fetched into
//! a clone that stays on the disk (`clones`, `repository`), so only new objects are downloaded.
//! The blob is then read from the clone (`content`). The blob has the commit's files, or else an
//! index of them. A source with `objects` asks for files of such an index.

mod client;
mod command;
mod content;
mod refs;
mod remote;
mod repository;
mod room;
mod signature;
mod signing_keys;
mod tree;

use std::time::Duration;

use freshet_manifest::Problem;
use freshet_proto::v1;
use freshet_service::{KeyedPermit, KeyedSemaphore};
use tokio::time::Instant;

use self::client::GitClient;
use self::refs::{ResolvedRef, is_id};
use self::remote::Remote;
use self::repository::Repository;
use self::room::Room;
use super::clones::{Clones, Lease};
use super::version::VersionSelector;
use super::{FetchContext, Packed, Validators, namespace_of};
use crate::error::Error;

/// The most Git fetches at one time. Each fetch runs several processes.
const CONCURRENCY: usize = 32;
const SIZE_CHECK: Duration = Duration::from_millis(100);
/// The etag of every source with `objects`.
const IMMUTABLE: &str = "objects";
/// The key in a source's memory for the commit that did not fit into a clone.
const OVERSIZED: &str = "oversized commit";

/// The permits that all Git fetches share.
pub(super) fn permits() -> KeyedSemaphore {
    KeyedSemaphore::new(CONCURRENCY)
}

/// The URL for messages and for the cache. The user name of an HTTPS URL is left out.
pub(super) fn url(origin: &v1::GitOrigin) -> Result<String, Error> {
    Ok(match origin.url.parse()? {
        Remote::Https { url, .. } => url.to_string(),
        Remote::Ssh { .. } => origin.url.clone(),
    })
}

/// Returns the source's blob. `None` if `context.known` still matches.
pub(super) async fn fetch(
    origin: &v1::GitOrigin,
    context: &FetchContext<'_>,
) -> Result<Option<Packed>, Error> {
    let fetch = GitFetch { origin, context, clones: &context.clients.clones, url: url(origin)? };
    if !origin.objects.is_empty() {
        if context.has_etag(IMMUTABLE) {
            return Ok(None);
        }
        fetch.check_objects()?;
        return fetch.read(&Wanted::Objects).await.map(Some);
    }
    fetch.clones.keep(&origin.url, context.source).await;
    let found = fetch.resolve().await?;
    if context.has_etag(&found.commit) {
        return Ok(None);
    }
    // Each retry would download as much as a clone may hold.
    if context.memory.get::<String>(OVERSIZED).is_some_and(|commit| commit == found.commit) {
        return Err(fetch.too_large());
    }
    let outcome = fetch.read(&Wanted::Commit(&found)).await;
    if matches!(outcome, Err(Error::CloneTooLarge { .. })) {
        context.memory.put(OVERSIZED, found.commit);
    }
    outcome.map(Some)
}

enum Wanted<'a> {
    Commit(&'a ResolvedRef),
    Objects,
}

struct GitFetch<'a> {
    origin: &'a v1::GitOrigin,
    context: &'a FetchContext<'a>,
    clones: &'a Clones,
    url: String,
}

impl GitFetch<'_> {
    async fn permit(&self) -> KeyedPermit {
        self.context
            .clients
            .git_permits
            .acquire(namespace_of(self.context.source), CONCURRENCY / 2)
            .await
    }

    async fn client(&self) -> Result<GitClient<'_>, Error> {
        GitClient::open(self.context, self.origin.url.parse()?).await
    }

    fn too_large(&self) -> Error {
        Error::CloneTooLarge { url: self.url.clone(), limit: self.clones.limit_of_one() }
    }

    async fn resolve(&self) -> Result<ResolvedRef, Error> {
        match refs::wanted(self.origin)? {
            VersionSelector::Exact(id) if is_id(id) => {
                Ok(ResolvedRef { name: id.into(), commit: id.into() })
            }
            wanted => {
                let _permit = self.permit().await;
                refs::find(&mut self.client().await?, wanted, &self.url).await
            }
        }
    }

    fn check_objects(&self) -> Result<(), Error> {
        let v1::GitOrigin { objects, objects_commit, .. } = self.origin;
        let max_files = self.context.clients.limits.files;
        if objects.len() > max_files {
            Err(Error::Content(Problem::TooManyFiles(max_files).into()))
        } else if objects.iter().all(|id| is_id(id))
            && (objects_commit.is_empty() || is_id(objects_commit))
        {
            Ok(())
        } else {
            Err(Error::Source("the id of a Git object must be 40 lower-case hex digits".into()))
        }
    }

    /// Reads from the source's clone. Starts again with an empty clone if the old one is damaged,
    /// or is full of earlier commits.
    async fn read(&self, wanted: &Wanted<'_>) -> Result<Packed, Error> {
        // The lease comes first, so that callers who wait for one clone hold no permits.
        let lease = self.clones.lease(&self.origin.url, self.context.source).await?;
        let mut room = Room::new(&self.context.web.spool, self.permit().await);
        let repository = Repository::new(lease.path(), self.context.web.args.fetch_timeout)?;
        let mut is_reused = repository.exists();
        loop {
            let outcome = match wanted {
                Wanted::Commit(found) => {
                    self.read_commit(&lease, &repository, found, &mut room).await
                }
                Wanted::Objects => self.read_objects(&lease, &repository, &mut room).await,
            };
            let is_spoilt = match &outcome {
                Ok(_) => !compact(&lease, &repository).await,
                Err(Error::CloneTooLarge { .. }) => true,
                Err(Error::Protocol(_)) => is_reused && repository.is_damaged().await,
                Err(_) => false,
            };
            if is_spoilt {
                tracing::info!(url = self.url, "deleting a clone that is damaged or too large");
                lease.clear().await?;
            } else {
                lease.tidy().await?;
            }
            if outcome.is_ok() || !is_spoilt || !std::mem::take(&mut is_reused) {
                return outcome;
            }
        }
    }

    async fn read_commit(
        &self,
        lease: &Lease<'_>,
        repository: &Repository,
        ResolvedRef { name, commit }: &ResolvedRef,
        room: &mut Room<'_>,
    ) -> Result<Packed, Error> {
        repository.create().await?;
        let verify = self.context.source.verify.as_ref();
        // For a commit id the server has not been asked yet, and may no longer allow access. The
        // signature of a tag is not kept with its commit.
        let id = if name != commit && repository.has_commit(commit) && verify.is_none() {
            commit.clone()
        } else {
            // The ref may have moved since it was listed, so use the commit that was fetched.
            self.download(lease, repository, name).await?
        };
        repository.keep(name, &id)?;
        if let Some(verify) = verify {
            let tag = repository.fetched_tag(name).await?;
            signature::check(verify, lease.path(), &id, tag.as_deref()).await?;
        }
        let commit = repository.describe(&id).await?;
        let (blob, submodules) = content::of_commit(repository, &id, self.context, room).await?;
        Ok(Packed {
            blob,
            version: name.trim_start_matches("refs/heads/").trim_start_matches("refs/tags/").into(),
            validators: Validators::tag(id),
            commit: Some(commit),
            submodules,
        })
    }

    async fn read_objects(
        &self,
        lease: &Lease<'_>,
        repository: &Repository,
        room: &mut Room<'_>,
    ) -> Result<Packed, Error> {
        let v1::GitOrigin { objects, objects_commit, .. } = self.origin;
        repository.create().await?;
        let mut found = repository.find_blobs(objects).await?;
        if found.is_none() && !objects_commit.is_empty() {
            match self.download(lease, repository, objects_commit).await {
                Ok(id) => repository.keep(IMMUTABLE, &id)?,
                // Some servers give out only the commits of refs.
                Err(Error::Missing(_)) => {}
                Err(error) => return Err(error),
            }
            found = repository.find_blobs(objects).await?;
        }
        if found.is_none() {
            let wanted = refs::wanted(self.origin)?;
            let name = refs::find(&mut self.client().await?, wanted, &self.url).await?.name;
            repository.keep(&name, &self.download(lease, repository, &name).await?)?;
            found = repository.find_blobs(objects).await?;
        }
        let blobs = found.ok_or_else(|| {
            Error::Missing(format!("{} no longer has all the files that were asked for", self.url))
        })?;
        let blob = content::of_objects(repository, blobs, self.context, room).await?;
        Ok(Packed { blob, validators: Validators::tag(IMMUTABLE), ..Packed::default() })
    }

    /// Fetches `name` into the clone, and returns its commit. Gives up when the clone grows too
    /// large, or has not grown for `--fetch-timeout`.
    async fn download(
        &self,
        lease: &Lease<'_>,
        repository: &Repository,
        name: &str,
    ) -> Result<String, Error> {
        let limit = self.context.web.args.fetch_timeout;
        let mut client = self.client().await?;
        let mut fetch = Box::pin(client.fetch(lease.path(), name));
        let (mut last_size, mut grown_at) = (lease.measure(), Instant::now());
        loop {
            let outcome = tokio::time::timeout(SIZE_CHECK, &mut fetch).await;
            let size = lease.measure();
            if size > self.clones.limit_of_one() {
                return Err(self.too_large());
            }
            lease.reserve(size).await?;
            if let Ok(outcome) = outcome {
                outcome?;
                return repository.fetched_commit(name).await;
            } else if size != last_size {
                (last_size, grown_at) = (size, Instant::now());
            } else if grown_at.elapsed() > limit {
                let what = format!("no data came for {limit:?} (--fetch-timeout)");
                return Err(Error::Timeout { url: self.url.clone(), what });
            }
        }
    }
}

/// Merges the clone's packs if that is due. Returns false if the clone cannot be merged.
async fn compact(lease: &Lease<'_>, repository: &Repository) -> bool {
    let Some(repack) = repository.due_repack() else { return true };
    // Without room for the new pack, a later fetch tries again.
    lease.reserve(lease.measure() + repack.bytes).await.is_err()
        || repository.repack(&repack).await.is_ok()
}
