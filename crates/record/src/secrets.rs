//! The Secrets of one record.
//!
//! The root, `freshet-<uid>`, is replaced by compare-and-swap. A part, `freshet-<uid>-<hash>-<n>`, is
//! named by its content. It is written before the root that names it, and deleted after the first
//! root that does not. So a crash always leaves one whole state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use freshet_apply::{ApiError, Client, Owner, Resource};
use freshet_proto::Digest;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// As a label it has the Component's UID, and as an annotation the Component's name.
const MARK: &str = "freshet.dev/record-of";
/// How much of a Secret's 1 MiB is used.
pub const SECRET_BYTES: usize = 960 << 10;
const PART_KEY: &str = "part";
const SECOND_KEY: &str = "second";

pub type Data = BTreeMap<String, ByteString>;

/// The parts that have one item. Headers store it, so keep the field names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    hash: String,
    pub count: usize,
    /// The item's key in each part, if it shares the part with another item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

/// The names of the Secrets of all records in `namespace`, or of one Component's record.
pub async fn list_records(
    client: &Client,
    namespace: &str,
    only: Option<&Owner>,
) -> Result<HashMap<Owner, BTreeSet<String>>, ApiError> {
    let selector = only.map_or_else(|| MARK.into(), |owner| format!("{MARK}={}", owner.uid));
    let collection = Resource::SECRETS.collection(Some(namespace));
    let mut found: HashMap<_, BTreeSet<_>> = HashMap::new();
    for metadata in client.list_metadata(&collection, &selector).await? {
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let owner = Owner {
            uid: text(&metadata["labels"][MARK]),
            name: text(&metadata["annotations"][MARK]),
        };
        let name = text(&metadata["name"]);
        // A copy that someone has made has the label too.
        if name.starts_with(&root_name(&owner)) {
            found.entry(owner).or_default().insert(name);
        }
    }
    Ok(found)
}

/// The namespaces that have a record.
pub async fn record_namespaces(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    let all = client.list_metadata(&Resource::SECRETS.collection(None), MARK).await?;
    Ok(all.iter().filter_map(|it| it["namespace"].as_str().map(Into::into)).collect())
}

/// Deletes the record of a Component that is gone.
pub async fn discard_record(
    client: &Client,
    namespace: &str,
    owner: &Owner,
) -> Result<(), ApiError> {
    for name in list_records(client, namespace, Some(owner)).await?.into_values().flatten() {
        client.delete(&Resource::SECRETS.object(Some(namespace), &name)).await?;
    }
    Ok(())
}

fn root_name(owner: &Owner) -> String {
    format!("freshet-{}", owner.uid)
}

pub struct Secrets {
    client: Client,
    namespace: String,
    owner: Owner,
    /// The resourceVersion of the root, as it was last read or written.
    version: Option<String>,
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
        Self { client, namespace, owner, version: None, known_parts: found }
    }

    pub fn root_name(&self) -> String {
        root_name(&self.owner)
    }

    /// The `namespace/name` of the root.
    pub fn location(&self) -> String {
        format!("{}/{}", self.namespace, self.root_name())
    }

    pub async fn read_root(&mut self) -> Result<Option<Data>, ApiError> {
        let root: Option<Secret> = self.client.get(&self.path(&self.root_name())).await?;
        self.version = root.as_ref().and_then(|root| root.metadata.resource_version.clone());
        Ok(root.map(|root| root.data.unwrap_or_default()))
    }

    /// `named` are the parts that the new root names.
    pub async fn write_root(&mut self, data: Data, named: &[&Parts]) -> Result<(), ApiError> {
        let name = self.root_name();
        let mut root = self.secret(&name, data);
        root.metadata.resource_version.clone_from(&self.version);
        let written: PartialObjectMeta<Secret> = match self.version {
            Some(_) => self.client.replace(&self.path(&name), &root).await?,
            None => self.client.create(&self.collection(), &root).await?,
        };
        self.version = written.metadata.resource_version;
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
        let parts = Parts { hash: hash_of(bytes), count, key: None };
        for (name, chunk) in self.names(&parts).into_iter().zip(bytes.chunks(SECRET_BYTES)) {
            self.write_part(name, [(PART_KEY.into(), ByteString(chunk.into()))].into()).await?;
        }
        Ok(parts)
    }

    /// Writes two items into one part, which saves a request. They must fit in [`SECRET_BYTES`].
    pub async fn write_shared_part(&mut self, items: [Vec<u8>; 2]) -> Result<[Parts; 2], ApiError> {
        let first = Parts { hash: hash_of(&items.concat()), count: 1, key: None };
        let second = Parts { key: Some(SECOND_KEY.into()), ..first.clone() };
        let data = [PART_KEY, SECOND_KEY].map(String::from).into_iter().zip(items.map(ByteString));
        self.write_part(self.name(&first, 0), data.collect()).await?;
        Ok([first, second])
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

    /// Whether all of these parts were listed or written by this process. It makes no request.
    pub fn knows(&self, parts: &Parts) -> bool {
        self.names(parts).iter().all(|name| self.known_parts.contains(name))
    }

    async fn write_part(&mut self, name: String, data: Data) -> Result<(), ApiError> {
        let part = self.secret(&name, data);
        let path = self.path(&name);
        self.known_parts.insert(name);
        match self.client.create::<IgnoredAny>(&self.collection(), &part).await {
            Err(error) if error.code() == Some(409) => self.client.replace(&path, &part).await,
            created => created,
        }
        .map(drop)
    }

    fn all_names(&self, named: &[&Parts]) -> BTreeSet<String> {
        named.iter().flat_map(|parts| self.names(parts)).collect()
    }

    fn names(&self, parts: &Parts) -> Vec<String> {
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
        let type_ = Some("freshet.dev/record".into());
        Secret { metadata, type_, data: Some(data), ..Secret::default() }
    }
}

fn hash_of(bytes: &[u8]) -> String {
    Digest::of(bytes).hex()[..16].into()
}
