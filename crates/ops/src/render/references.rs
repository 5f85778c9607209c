//! Finds the Secrets, ConfigMaps and ServiceAccounts that a spec names.

use freshet_api::{Reference, WorkloadIdentity};
use freshet_apply::{Client, Resource};
use freshet_manifest::Object;
use freshet_proto::v1;
use freshet_reason::{Fault, Reason};
use freshet_render::{ReferenceReader, request_token};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Looks among the objects that came with the Component first, and then in the cluster.
#[derive(Clone, Copy)]
pub struct FileThenCluster<'a> {
    pub file: &'a [&'a Object],
    /// The Component's namespace.
    pub namespace: &'a str,
    pub client: Option<&'a Client>,
}

impl<'a> FileThenCluster<'a> {
    pub fn of(component: &'a Object, file: &'a [&'a Object], client: Option<&'a Client>) -> Self {
        Self { file, namespace: component.id().namespace.as_deref().unwrap_or_default(), client }
    }

    pub async fn optional_secret(&self, name: Option<&Reference>) -> Result<Option<Secret>, Fault> {
        match name {
            Some(name) => self.find(&Resource::SECRETS, name).await.map(Some),
            None => Ok(None),
        }
    }

    /// A token of the ServiceAccount, which only the cluster can give.
    pub async fn token(&self, named: &WorkloadIdentity) -> Result<v1::WorkloadIdentity, Fault> {
        let client = self.client.ok_or_else(|| {
            let message = "identity needs a token from the cluster, and freshet render does not read \
                from a cluster; use freshet diff, or pass --source, or set secretRef in place of identity";
            Fault::new(Reason::NotFound, message)
        })?;
        let reference = Reference { name: named.service_account_name.clone(), namespace: None };
        let account =
            Self { file: &[], ..*self }.find(&Resource::SERVICE_ACCOUNTS, &reference).await?;
        Ok(request_token(client, named.provider, &account).await?.0)
    }

    /// The Secret or ConfigMap among the objects that came with the Component. One that SOPS has
    /// encrypted does not have its values, and so does not count.
    pub fn in_file(&self, kind: &str, reference: &Reference) -> Option<&Object> {
        self.named(kind, reference, false)
    }

    /// The object that [`Self::in_file`] leaves out because it is encrypted.
    pub fn encrypted_in_file(&self, kind: &str, reference: &Reference) -> Option<&Object> {
        self.named(kind, reference, true)
    }

    fn named(&self, kind: &str, reference: &Reference, is_encrypted: bool) -> Option<&Object> {
        let namespace = reference.namespace.as_deref().unwrap_or(self.namespace);
        self.file.iter().copied().find(|object| {
            let id = object.id();
            id.is("", kind)
                && (id.namespace.as_deref(), &id.name) == (Some(namespace), &reference.name)
                && object.body()["sops"].is_null() != is_encrypted
        })
    }

    async fn find<K: k8s_openapi::Resource + DeserializeOwned>(
        &self,
        resource: &Resource,
        reference: &Reference,
    ) -> Result<K, Fault> {
        let namespace = reference.namespace.as_deref().unwrap_or(self.namespace);
        let name = &reference.name;
        let described = format!("{} {namespace}/{name}", K::KIND);
        let found: Value = match (self.in_file(K::KIND, reference), self.client) {
            (Some(object), _) => object.body().clone(),
            (None, Some(client)) => {
                let live = client.get(&resource.object(Some(namespace), name)).await?;
                let absent = || Fault::new(Reason::NotFound, format!("{described} does not exist"));
                live.ok_or_else(absent)?
            }
            (None, None) if self.encrypted_in_file(K::KIND, reference).is_some() => {
                let message = format!(
                    "{described} is encrypted with SOPS, and freshet render does not decrypt \
                     what -f names; pass a decrypted copy with the Component"
                );
                return Err(Fault::new(Reason::NotFound, message));
            }
            (None, None) => {
                let message = format!(
                    "freshet render does not read from a cluster; \
                     put {described} in the same file as the Component"
                );
                return Err(Fault::new(Reason::NotFound, message));
            }
        };
        // The parser's own message would quote a value.
        K::deserialize(found).map_err(|_| {
            let why = "is not valid: its values must be strings, \
                and base64-encoded in a Secret's data and a ConfigMap's binaryData";
            Fault::new(Reason::InvalidValues, format!("{described} {why}"))
        })
    }
}

impl ReferenceReader for FileThenCluster<'_> {
    async fn secret(&mut self, name: &Reference) -> Result<Secret, Fault> {
        self.find(&Resource::SECRETS, name).await
    }

    async fn config_map(&mut self, name: &Reference) -> Result<ConfigMap, Fault> {
        self.find(&Resource::CONFIG_MAPS, name).await
    }
}
