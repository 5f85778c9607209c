//! The Secrets that belong to one record alone.
//!
//! The root, `freshet-<uid>`, is replaced by compare-and-swap. A part, `freshet-<uid>-<hash>-<n>`, is
//! named by its content. It is written before the root that names it, and deleted after the first
//! root that does not. So a crash always leaves one whole state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use freshet_apply::{ApiError, Client, Owner, Resource};
use freshet_proto::Digest;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use crate::names::{PART_KEY, SECRET_BYTES, SECRET_TYPE, SMALLEST_PART_BYTES};
use crate::provenance::{HOLDER, MARK, Provenance, SECRET_UID, owner_in, root_name};
use crate::shared::SharedParts;
use crate::usage::Usage;

/// How long a record waits for a restore to bring its Component.
const RESTORE_PATIENCE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub type Data = BTreeMap<String, ByteString>;

/// The parts that have one item. Headers store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    hash: String,
    pub count: usize,
    /// The item's key in each part, if an earlier release put two items into one part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    /// Earlier releases did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bytes: Option<usize>,
}

impl Parts {
    /// The item's size, or the least that it can be.
    pub fn bytes(&self) -> usize {
        self.bytes.unwrap_or(self.count.saturating_sub(1) * SECRET_BYTES + SMALLEST_PART_BYTES)
    }
}

/// The names of the Secrets of all records in `namespace`, or of one Component's record. Shared parts are
/// not among them.
pub async fn list_records(
    client: &Client,
    namespace: &str,
    only: Option<&Owner>,
) -> Result<HashMap<Owner, BTreeSet<String>>, ApiError> {
    let mut found: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (name, metadata) in list_secrets(client, namespace, only).await? {
        found.entry(owner_in(&metadata)).or_default().insert(name);
    }
    Ok(found)
}

/// The name and the metadata of each Secret.
async fn list_secrets(
    client: &Client,
    namespace: &str,
    only: Option<&Owner>,
) -> Result<Vec<(String, serde_json::Value)>, ApiError> {
    let selector = only.map_or_else(|| MARK.into(), |owner| format!("{MARK}={}", owner.uid));
    let collection = Resource::SECRETS.collection(Some(namespace));
    let named = client.list_metadata(&collection, &selector).await?.into_iter().filter_map(|it| {
        let (owner, name) = (owner_in(&it), it["name"].as_str()?.to_owned());
        // A copy that someone has made has the label too.
        (name.starts_with(&root_name(&owner)) && only.is_none_or(|only| *only == owner))
            .then_some((name, it))
    });
    Ok(named.collect())
}

/// The namespaces that have a record.
pub async fn record_namespaces(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    let all = client.list_metadata(&Resource::SECRETS.collection(None), MARK).await?;
    Ok(all.iter().filter_map(|it| it["namespace"].as_str().map(Into::into)).collect())
}

/// Deletes the record of a Component that is gone, with the shared parts that no other record names.
pub async fn discard_record(
    client: &Client,
    namespace: &str,
    owner: &Owner,
) -> Result<(), ApiError> {
    discard(client, namespace, owner, &list_secrets(client, namespace, Some(owner)).await?).await
}

/// As [`discard_record`], unless a restore may still bring the Component. Then it returns how long to wait.
///
/// That is so for a week after the record was restored, or after the CRD of Components was created anew, at
/// `crd_created_at`. A restore passes over a Secret that has outlasted the CRD.
pub async fn discard_record_unless_awaited(
    client: &Client,
    namespace: &str,
    owner: &Owner,
    crd_created_at: Option<Timestamp>,
) -> Result<Option<Duration>, ApiError> {
    let secrets = list_secrets(client, namespace, Some(owner)).await?;
    let awaited_since = |(_, metadata): &(String, serde_json::Value)| {
        let created_at = metadata["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
        Provenance::of(metadata).restored_at.max(crd_created_at.filter(|at| Some(*at) > created_at))
    };
    let root = secrets.iter().find(|(name, _)| *name == root_name(owner));
    let since = root.map_or_else(|| secrets.iter().filter_map(awaited_since).max(), awaited_since);
    let left = since.map(|since| RESTORE_PATIENCE - Timestamp::now().duration_since(since));
    match left.filter(SignedDuration::is_positive) {
        Some(left) => Ok(Some(left.unsigned_abs())),
        None => discard(client, namespace, owner, &secrets).await.map(|()| None),
    }
}

async fn discard(
    client: &Client,
    namespace: &str,
    owner: &Owner,
    secrets: &[(String, serde_json::Value)],
) -> Result<(), ApiError> {
    let root = secrets.iter().find(|(name, _)| *name == root_name(owner));
    // The root goes last, because it says whether restored parts were in use.
    for (name, metadata) in secrets.iter().filter(|it| Some(*it) != root).chain(root) {
        let path = Resource::SECRETS.object(Some(namespace), name);
        client.delete_if_unchanged(&path, metadata).await?;
    }
    let named = root.and_then(|(_, metadata)| Usage::of_root(metadata)).unwrap_or_default().shared;
    if named.is_empty() {
        return Ok(());
    }
    let shared = SharedParts::new(client.clone(), namespace.into());
    shared.delete_unnamed(|item| named.contains_key(&item)).await
}

/// A root as it was read. The default stands for no root.
#[derive(Default)]
pub struct Root {
    uid: Option<String>,
    pub version: Option<String>,
    provenance: Provenance,
    data: Data,
}

impl Root {
    pub fn of(Secret { metadata, data, .. }: Secret) -> Self {
        Self {
            provenance: Provenance::of(&serde_json::json!(metadata)),
            uid: metadata.uid,
            version: metadata.resource_version,
            data: data.unwrap_or_default(),
        }
    }
}

pub struct Secrets {
    client: Client,
    namespace: String,
    owner: Owner,
    /// The UID and the resourceVersion of the root, as it was last read or written.
    uid: Option<String>,
    version: Option<String>,
    /// Of the root as it was last read or written.
    pub provenance: Provenance,
    /// The `metadata.uid` of the Component, for the next root.
    pub holder: Option<String>,
    /// Someone else has written the root since it was last read.
    pub is_stale: bool,
    /// The parts that may exist.
    known_parts: BTreeSet<String>,
}

impl Secrets {
    pub fn new(
        client: Client,
        namespace: String,
        owner: Owner,
        mut found: BTreeSet<String>,
    ) -> Self {
        found.remove(&root_name(&owner));
        Self {
            client,
            namespace,
            owner,
            uid: None,
            version: None,
            provenance: Provenance::default(),
            holder: None,
            is_stale: false,
            known_parts: found,
        }
    }

    pub fn root_name(&self) -> String {
        root_name(&self.owner)
    }

    /// The `namespace/name` of the root.
    pub fn location(&self) -> String {
        format!("{}/{}", self.namespace, self.root_name())
    }

    /// A root that has the owner's UID and another name is someone else's, and counts as absent.
    pub async fn read_root(&self) -> Result<Root, ApiError> {
        let root: Option<Secret> = self.client.get(&self.path(&self.root_name())).await?;
        let root = root.filter(|root| owner_in(&serde_json::json!(root.metadata)) == self.owner);
        Ok(root.map(Root::of).unwrap_or_default())
    }

    /// The names of the record's Secrets that exist.
    pub async fn list(&mut self) -> Result<BTreeSet<String>, ApiError> {
        let secrets = list_secrets(&self.client, &self.namespace, Some(&self.owner)).await?;
        let names: BTreeSet<_> = secrets.into_iter().map(|(name, _)| name).collect();
        self.known_parts.clone_from(&names);
        if !self.known_parts.remove(&self.root_name()) {
            self.note_root(Root::default());
        }
        Ok(names)
    }

    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    pub fn has_root(&self) -> bool {
        self.version.is_some()
    }

    /// Makes the next write replace `root`. Returns its data, if it exists.
    pub fn note_root(&mut self, Root { uid, version, provenance, data }: Root) -> Option<Data> {
        (self.uid, self.version, self.provenance) = (uid, version, provenance);
        self.is_stale = false;
        self.has_root().then_some(data)
    }

    /// `named` are the parts that the new root names.
    pub async fn write_root(
        &mut self,
        data: Data,
        named: &[&Parts],
        usage: &Usage,
    ) -> Result<(), ApiError> {
        let name = self.root_name();
        let mut root = self.secret(&name, data);
        root.metadata.resource_version.clone_from(&self.version);
        let notes = [(SECRET_UID, &self.uid), (HOLDER, &self.holder)];
        let notes = notes.into_iter().filter_map(|(key, value)| Some((key.into(), value.clone()?)));
        root.metadata.annotations.get_or_insert_default().extend(notes.chain(usage.annotations()));
        let written = match self.version {
            Some(_) => self.client.replace_secret(&self.path(&name), &root).await,
            None => self.client.create_secret(&self.collection(), &root).await,
        };
        self.is_stale |= written.as_ref().is_err_and(|error| error.code() == Some(409));
        self.note_root(Root::of(Secret { metadata: written?, ..Secret::default() }));
        self.known_parts.extend(self.all_names(named));
        Ok(())
    }

    /// Deletes every part but `named`, which are those that the stored root names.
    pub async fn delete_other_parts(&mut self, named: &[&Parts]) {
        for unused in &self.known_parts - &self.all_names(named) {
            // A part that cannot be deleted is tried again after the next write.
            if self.client.delete(&self.path(&unused)).await.is_ok() {
                self.known_parts.remove(&unused);
            }
        }
    }

    pub async fn write_parts(&mut self, bytes: &[u8]) -> Result<Parts, ApiError> {
        let count = bytes.len().div_ceil(SECRET_BYTES);
        let parts = Parts { hash: hash_of(bytes), count, key: None, bytes: Some(bytes.len()) };
        for (name, chunk) in self.names(&parts).into_iter().zip(bytes.chunks(SECRET_BYTES)) {
            self.write_part(name, [(PART_KEY.into(), ByteString(chunk.into()))].into()).await?;
        }
        Ok(parts)
    }

    /// `None` if a part is missing.
    pub async fn read_parts(&self, parts: &Parts) -> Result<Option<Vec<u8>>, ApiError> {
        let key = parts.key.as_deref().unwrap_or(PART_KEY);
        let mut bytes = Vec::new();
        for name in self.names(parts) {
            let part: Option<Secret> = self.client.get(&self.path(&name)).await?;
            let Some(chunk) = part.and_then(|part| part.data?.remove(key)) else { return Ok(None) };
            bytes.extend(chunk.0);
        }
        Ok(Some(bytes))
    }

    async fn write_part(&mut self, name: String, data: Data) -> Result<(), ApiError> {
        let part = self.secret(&name, data);
        let path = self.path(&name);
        let may_exist = !self.known_parts.insert(name);
        match self.client.create_secret(&self.collection(), &part).await {
            // A full quota refuses the creation even of a part that exists.
            Err(error) if error.code() == Some(409) || error.code() == Some(403) && may_exist => {
                self.client
                    .replace_secret(&path, &part)
                    .await
                    .map_err(|again| if again.code() == Some(404) { error } else { again })
            }
            created => created,
        }
        .map(drop)
    }

    fn all_names(&self, named: &[&Parts]) -> BTreeSet<String> {
        named.iter().flat_map(|parts| self.names(parts)).collect()
    }

    pub fn names(&self, parts: &Parts) -> Vec<String> {
        (0..parts.count).map(|index| self.name(parts, index)).collect()
    }

    fn name(&self, parts: &Parts, index: usize) -> String {
        format!("{}-{}-{index}", self.root_name(), parts.hash)
    }

    fn collection(&self) -> String {
        Resource::SECRETS.collection(Some(&self.namespace))
    }

    fn path(&self, name: &str) -> String {
        Resource::SECRETS.object(Some(&self.namespace), name)
    }

    fn secret(&self, name: &str, data: Data) -> Secret {
        let metadata = ObjectMeta {
            name: Some(name.into()),
            labels: Some([(MARK.into(), self.owner.uid.clone())].into()),
            annotations: Some([(MARK.into(), self.owner.name.clone())].into()),
            ..ObjectMeta::default()
        };
        let type_ = Some(SECRET_TYPE.into());
        Secret { metadata, type_, data: Some(data), ..Secret::default() }
    }
}

fn hash_of(bytes: &[u8]) -> String {
    Digest::of(bytes).hex()[..16].into()
}
