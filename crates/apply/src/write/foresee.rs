//! Finds the corrections for an apply that the server would accept, and that would do harm.
//!
//! There are three. A replica count that leaves the manifest would be reset. The name of a service
//! account would stay after it has left, because the server keeps a copy in a second field. And a
//! bound volume whose manifest drops `claimRef` would keep only the claim's UID, and be released.

use serde_json::Value;

use super::adopt::is_former_manager;
use super::correction::Correction;
use super::probe::Probe;
use crate::at_risk::AtRisk;
use crate::field_path::FieldPath;
use crate::managed_fields::{FieldManager, managers};
use crate::resource::api_root;
use crate::workload::{self, ACCOUNT_FIELDS};
use crate::{ApiError, Resource};

impl Probe<'_> {
    /// Whether the object must be read before `body` is applied.
    pub(super) fn needs_foresight(&self, at_risk: Option<&AtRisk>, body: &Value) -> bool {
        let account = at_risk.and_then(|it| it.account.as_deref()).zip(self.open_account(body));
        at_risk.is_some_and(|it| it.loses_count(body))
            || account.is_some_and(|(had, pod)| had != workload::account(&pod, body))
            || self.names_no_claim(body)
    }

    pub(super) async fn foresee(
        &self,
        live: &Value,
        body: &Value,
    ) -> Result<Vec<Correction>, ApiError> {
        let count = self.keep_count(live, body).await?;
        let account = self.clear_account(live, body);
        Ok(count.into_iter().chain(account).chain(self.keep_claim(live, body)).collect())
    }

    fn keep_claim(&self, live: &Value, body: &Value) -> Vec<Correction> {
        let claim = FieldPath::dotted("spec.claimRef");
        let bound = claim.get(live).filter(|it| it["uid"].is_string() && self.names_no_claim(body));
        let names = bound.and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        names.map(|name| Correction::HandOver(claim.field(name))).collect()
    }

    fn names_no_claim(&self, body: &Value) -> bool {
        self.id.is("", "PersistentVolume")
            && body["spec"]["claimRef"]["name"].as_str().is_none_or(str::is_empty)
    }

    /// The count stays whether or not there is an autoscaler, since one may arrive a moment later.
    async fn keep_count(&self, live: &Value, body: &Value) -> Result<Option<Correction>, ApiError> {
        let would_reset = |path: &FieldPath| match path.get(body) {
            Some(wanted) => wanted.is_null(),
            None => is_delivered(live, path),
        };
        let count = if workload::may_be_custom(self.id)
            && workload::integers(live).iter().any(would_reset)
        {
            self.custom_count().await?
        } else {
            workload::replicas(self.id)
        };
        Ok(count.filter(would_reset).and_then(|path| match path.get(live)?.as_u64()? {
            // A HorizontalPodAutoscaler does not scale up from 0, so the default has to.
            0 => Some(Correction::Omit(path)),
            // This is the default, so there is nothing to keep.
            1 if workload::replicas(self.id).is_some() => Some(Correction::Omit(path)),
            _ => Some(Correction::HandOver(path)),
        }))
    }

    /// The field behind the kind's `scale` subresource, if it has one.
    async fn custom_count(&self) -> Result<Option<FieldPath>, ApiError> {
        let Resource { group, version, plural, .. } = self.resource;
        let path = Resource::CRDS.object(None, &format!("{plural}.{group}"));
        let crd = match self.discovery.get::<Value>(&path).await {
            Err(error) if error.code() == Some(403) => None,
            crd => crd?,
        };
        let named = |list: &Value, name: &str| {
            list.as_array().into_iter().flatten().find(|item| item["name"] == name).cloned()
        };
        if let Some(crd) = crd {
            let served = named(&crd["spec"]["versions"], version).unwrap_or_default();
            let path = served["subresources"]["scale"]["specReplicasPath"].as_str();
            return Ok(path.map(FieldPath::dotted));
        }
        // An aggregated API does not say which field it is.
        let list: Value = self.discovery.get(&api_root(group, version)).await?.unwrap_or_default();
        let scale = named(&list["resources"], &format!("{plural}/scale"));
        Ok(scale.map(|_| FieldPath::dotted("spec.replicas")))
    }

    /// Clears the copy that the server has made of an account that a manifest once named.
    fn clear_account(&self, live: &Value, body: &Value) -> Option<Correction> {
        let pod = self.open_account(body)?;
        let fields = ACCOUNT_FIELDS.map(|name| pod.field(name));
        let is_stale = workload::account(&pod, live) != workload::account(&pod, body)
            && fields.iter().any(|field| is_delivered(live, field));
        let is_copy = |field: &FieldPath| {
            field.get(body).is_none() && !managers(live).any(|manager| manager.owns(field))
        };
        fields.into_iter().find(is_copy).filter(|_| is_stale).map(Correction::Clear)
    }

    /// The pod's spec, if the manifest has no `serviceAccountName` and the account can change.
    fn open_account(&self, body: &Value) -> Option<FieldPath> {
        let can_change =
            self.directives.replace_built_in || !matches!(&*self.id.kind, "Job" | "Pod");
        let is_open = |pod: &FieldPath| {
            let name = pod.field(ACCOUNT_FIELDS[0]).get(body);
            name.and_then(Value::as_str).is_none_or(str::is_empty)
        };
        workload::pod_spec(self.id).filter(|pod| can_change && is_open(pod))
    }
}

/// Whether the field is ours, or that of a manager whose fields a write may take.
fn is_delivered(live: &Value, path: &FieldPath) -> bool {
    let delivers = |it: FieldManager<'_>| it.is_ours() || is_former_manager(it, None);
    managers(live).any(|manager| manager.owns(path) && delivers(manager))
}
