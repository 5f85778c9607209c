//! One Component's Secrets in Freshet's own namespace.
//!
//! The root, `freshet-<uid>`, is replaced by compare-and-swap. What does not fit in it lies in
//! parts, `freshet-<uid>-<hash>-<n>`, which are named by their content, written before the root
//! that names them, and deleted after the root that does not. So a crash leaves one whole state.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use freshet_apply::{ApiError, Client, Owner, Resource};
use freshet_proto::Digest;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::core::PartialObjectMeta;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// As a label it holds the Component's UID, and as an annotation its name.
const MARK: &str = "freshet.dev/record-of";
/// A Secret holds 1 MiB.
const PART_BYTES: usize = 960 << 10;
const PART_KEY: &str = "part";

pub type Data = BTreeMap<String, ByteString>;

/// Where some bytes lie.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    hash: String,
    pub count: usize,
}

pub struct Vault {
    client: Client,
    namespace: String,
    owner: Owner,
    /// Of the root as last read or written.
    version: Option<String>,
    /// Parts that may exist.
    parts: BTreeSet<String>,
}

/// The names of all records' Secrets, by Component.
pub async fn survey(
    client: &Client,
    namespace: &str,
    only: Option<&Owner>,
) -> Result<HashMap<Owner, BTreeSet<String>>, ApiError> {
    let selector = only.map_or_else(|| MARK.into(), |owner| format!("{MARK}={}", owner.uid));
    let mut found: HashMap<_, BTreeSet<_>> = HashMap::new();
    for metadata in
        client.list_metadata(&Resource::SECRETS.collection(Some(namespace)), &selector).await?
    {
        let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
        let owner = Owner {
            uid: text(&metadata["labels"][MARK]),
            name: text(&metadata["annotations"][MARK]),
        };
        let name = text(&metadata["name"]);
        // A copy that someone made has the label too.
        if name.starts_with(&root_name(&owner)) {
            found.entry(owner).or_default().insert(name);
        }
    }
    Ok(found)
}

/// Those that have a record.
pub async fn namespaces(client: &Client) -> Result<BTreeSet<String>, ApiError> {
    let all = client.list_metadata(&Resource::SECRETS.collection(None), MARK).await?;
    Ok(all.iter().filter_map(|it| it["namespace"].as_str().map(Into::into)).collect())
}

/// Deletes the record of a Component that is gone.
pub async fn discard(client: &Client, namespace: &str, owner: &Owner) -> Result<(), ApiError> {
    for name in survey(client, namespace, Some(owner)).await?.into_values().flatten() {
        client.delete(&Resource::SECRETS.object(Some(namespace), &name)).await?;
    }
    Ok(())
}

fn root_name(owner: &Owner) -> String {
    format!("freshet-{}", owner.uid)
}

impl Vault {
    /// `found` is what [`survey`] gave, so that parts which a crash left behind are deleted.
    pub fn new(
        client: Client,
        namespace: String,
        owner: Owner,
        mut found: BTreeSet<String>,
    ) -> Self {
        found.remove(&root_name(&owner));
        Self { client, namespace, owner, version: None, parts: found }
    }

    pub fn root_name(&self) -> String {
        root_name(&self.owner)
    }

    /// "namespace/name" of the root.
    pub fn location(&self) -> String {
        format!("{}/{}", self.namespace, root_name(&self.owner))
    }

    pub async fn read_root(&mut self) -> Result<Option<Data>, ApiError> {
        let root: Option<Secret> = self.client.get(&self.path(&root_name(&self.owner))).await?;
        self.version = root.as_ref().and_then(|root| root.metadata.resource_version.clone());
        Ok(root.map(|root| root.data.unwrap_or_default()))
    }

    pub async fn write_root(&mut self, data: Data, named: &[&Parts]) -> Result<(), ApiError> {
        let name = root_name(&self.owner);
        let mut root = self.secret(&name, data);
        root.metadata.resource_version.clone_from(&self.version);
        let written: PartialObjectMeta<Secret> = match self.version {
            Some(_) => self.client.replace(&self.path(&name), &root).await?,
            None => {
                self.client
                    .create(&Resource::SECRETS.collection(Some(&self.namespace)), &root)
                    .await?
            }
        };
        self.version = written.metadata.resource_version;

        self.parts.extend(self.all_names(named));
        Ok(())
    }

    /// Deletes the parts that are not among `named`, which are those of the root as it is stored.
    pub async fn tidy(&mut self, named: &[&Parts]) {
        for unused in &self.parts - &self.all_names(named) {
            // One that stays is tried again after the next write.
            if self.client.delete(&self.path(&unused)).await.is_ok() {
                self.parts.remove(&unused);
            }
        }
    }

    pub async fn write_parts(&mut self, bytes: &[u8]) -> Result<Parts, ApiError> {
        let parts = Parts {
            hash: Digest::of(bytes).hex()[..16].into(),
            count: bytes.len().div_ceil(PART_BYTES),
        };
        for (name, chunk) in self.names(&parts).into_iter().zip(bytes.chunks(PART_BYTES)) {
            self.parts.insert(name.clone());
            let part = self.secret(&name, [(PART_KEY.into(), ByteString(chunk.into()))].into());
            match self
                .client
                .create::<IgnoredAny>(&Resource::SECRETS.collection(Some(&self.namespace)), &part)
                .await
            {
                Err(error) if error.code() == Some(409) => {
                    self.client.replace(&self.path(&name), &part).await
                }
                created => created,
            }?;
        }
        Ok(parts)
    }

    /// `None` if one is missing.
    pub async fn read_parts(&mut self, parts: &Parts) -> Result<Option<Vec<u8>>, ApiError> {
        let mut bytes = Vec::new();
        for name in self.names(parts) {
            let part: Option<Secret> = self.client.get(&self.path(&name)).await?;
            let Some(chunk) = part.and_then(|part| part.data?.remove(PART_KEY)) else {
                return Ok(None);
            };
            bytes.extend(chunk.0);
        }
        Ok(Some(bytes))
    }

    fn all_names(&self, named: &[&Parts]) -> BTreeSet<String> {
        named.iter().flat_map(|parts| self.names(parts)).collect()
    }

    fn names(&self, parts: &Parts) -> Vec<String> {
        (0..parts.count)
            .map(|index| format!("{}-{}-{index}", root_name(&self.owner), parts.hash))
            .collect()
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
        Secret {
            metadata,
            type_: Some("freshet.dev/record".into()),
            data: Some(data),
            ..Secret::default()
        }
    }
}
