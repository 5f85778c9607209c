//! Moves a source's objects to another namespace, and updates the references to the old namespace.

use std::collections::HashSet;

use serde_json::Value;

use crate::{Error, Object};

const INJECTIONS: [&str; 2] =
    ["cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret"];
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Which objects and references [`relocate`] changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RelocationScope {
    /// The one Namespace that the source declares, the objects in it, and every reference to it.
    Declared,
    /// Every namespaced object, and only the references that clusterctl updates. Pod templates do
    /// not change, so a provider that clusterctl installed is adopted without a restart.
    Everything,
}

/// The name of the Namespace that `objects` declare, if they declare exactly one.
pub fn only_namespace(objects: &[Object]) -> Option<&str> {
    let mut namespaces = objects.iter().map(Object::id).filter(|id| id.is("", "Namespace"));
    namespaces.next().filter(|_| namespaces.next().is_none()).map(|id| id.name.as_str())
}

/// Moves `objects` to the namespace `to`. Call [`assign_namespaces`](crate::assign_namespaces)
/// first.
pub fn relocate(
    objects: Vec<Object>,
    to: &str,
    scope: RelocationScope,
) -> Result<Vec<Object>, Error> {
    let from = only_namespace(&objects).map(str::to_owned);
    if scope == RelocationScope::Declared && from.as_deref().is_none_or(|from| from == to) {
        return Ok(objects);
    }
    let namespaced = objects
        .iter()
        .filter(|it| scope == RelocationScope::Everything && it.id().namespace.is_some());
    let moved =
        namespaced.map(|it| (it.declared_namespace().map(Into::into), it.id().name.clone()));
    let services =
        objects.iter().map(Object::id).filter(|id| id.is("", "Service") && id.namespace == from);
    let services = services.map(|id| id.name.clone()).collect();
    let relocation = Relocation { from, to, services, moved: moved.collect(), scope };
    objects.into_iter().map(|object| relocation.of(object)).collect()
}

struct Relocation<'a> {
    from: Option<String>,
    to: &'a str,
    /// With the scope `Everything`, the declared namespace and the name of each object that moves.
    moved: HashSet<(Option<String>, String)>,
    /// The names of the Services in the declared Namespace.
    services: Vec<String>,
    scope: RelocationScope,
}

impl Relocation<'_> {
    fn of(&self, mut object: Object) -> Result<Object, Error> {
        let id = object.id().clone();
        if id.namespace.is_some()
            && (self.scope == RelocationScope::Everything || id.namespace == self.from)
        {
            object.set_namespace(Some(self.to));
        }
        object.edited(|body| {
            if id.is("", "Namespace") && self.is_old(&id.name) {
                body["metadata"]["name"] = self.to.into();
                self.rename(
                    body["metadata"].get_mut("labels").and_then(|it| it.get_mut(NAME_LABEL)),
                );
            }
            self.update_references(&id.group, body);
            if self.scope == RelocationScope::Declared && !id.is_crd() && !id.is("", "Secret") {
                let is_data = id.is("", "ConfigMap");
                body.as_object_mut().into_iter().flatten().for_each(|(key, value)| {
                    self.update_mentions(key, value, is_data);
                });
            }
        })
    }

    fn is_old(&self, namespace: &str) -> bool {
        self.from.as_deref() == Some(namespace)
    }

    fn has_moved(&self, namespace: Option<&str>, name: &str) -> bool {
        namespace.is_some_and(|namespace| self.is_old(namespace))
            || self.moved.contains(&(namespace.map(Into::into), name.into()))
    }

    fn rename(&self, namespace: Option<&mut Value>) {
        if let Some(value) = namespace.filter(|it| it.as_str().is_some_and(|it| self.is_old(it))) {
            *value = self.to.into();
        }
    }

    /// Updates the known reference fields: binding subjects, webhook services, and cert-manager's
    /// DNS names and CA injection.
    fn update_references(&self, group: &str, body: &mut Value) {
        let follow = |reference: Option<&mut Value>| {
            if let Some(reference) = reference
                && let Some(name) = reference["name"].as_str()
                && self.has_moved(reference["namespace"].as_str(), name)
            {
                reference["namespace"] = self.to.into();
            }
        };
        match group {
            "rbac.authorization.k8s.io" => {
                let accounts =
                    items(body.get_mut("subjects")).filter(|it| it["kind"] == "ServiceAccount");
                accounts.for_each(|account| follow(Some(account)));
            }
            "admissionregistration.k8s.io" => items(body.get_mut("webhooks"))
                .for_each(|hook| follow(hook.pointer_mut("/clientConfig/service"))),
            "apiextensions.k8s.io" => {
                follow(body.pointer_mut("/spec/conversion/webhook/clientConfig/service"));
            }
            "apiregistration.k8s.io" => follow(body.pointer_mut("/spec/service")),
            "cert-manager.io" => {
                for name in items(body.pointer_mut("/spec/dnsNames")) {
                    let mut labels: Vec<_> = name.as_str().unwrap_or_default().split('.').collect();
                    if let [service, namespace] | [service, namespace, "svc", ..] = labels[..]
                        && self.has_moved(Some(namespace), service)
                    {
                        labels[1] = self.to;
                        *name = labels.join(".").into();
                    }
                }
            }
            _ => {}
        }
        for key in INJECTIONS {
            if let Some((namespace, name)) =
                body["metadata"]["annotations"][key].as_str().and_then(|it| it.split_once('/'))
                && self.has_moved(Some(namespace), name)
            {
                body["metadata"]["annotations"][key] = format!("{}/{name}", self.to).into();
            }
        }
    }

    /// Updates the old namespace anywhere else in `value`, whose key is `key`. `is_data` is true in
    /// free-form data, where a key named `namespace` need not mean a namespace.
    fn update_mentions(&self, key: &str, value: &mut Value, is_data: bool) {
        let is_data =
            is_data || matches!(key, "labels" | "annotations" | "selector" | "matchLabels");
        match value {
            Value::Array(list) => {
                let mut is_flags_value = false;
                for item in list {
                    self.rename(Some(&mut *item).filter(|_| is_flags_value));
                    is_flags_value = is_arguments(key)
                        && item
                            .as_str()
                            .is_some_and(|it| it.starts_with('-') && it.ends_with("namespace"));
                    self.update_mentions(key, item, is_data);
                }
            }
            Value::Object(fields) => {
                let text =
                    |field: &str| fields.get(field).and_then(Value::as_str).unwrap_or_default();
                let selects = text("key") == NAME_LABEL;
                let is_variable = key == "env" && text("name").ends_with("NAMESPACE");
                if selects {
                    items(fields.get_mut("values")).for_each(|it| self.rename(Some(it)));
                } else if is_variable {
                    self.rename(fields.get_mut("value"));
                }
                fields.iter_mut().for_each(|(key, it)| self.update_mentions(key, it, is_data));
            }
            Value::String(text) => {
                let names_one = matches!(key, "namespace" | "namespaces" | "matchNames");
                if self.is_old(text) && (key == NAME_LABEL || names_one && !is_data) {
                    self.to.clone_into(text);
                } else if let Some(from) = &self.from {
                    *text = self.replace_in_text(text, from, is_arguments(key));
                }
            }
            _ => {}
        }
    }

    /// Replaces the namespace in a Service's DNS name, in a ServiceAccount's user or group name,
    /// and in a `--…namespace=` flag.
    fn replace_in_text(&self, text: &str, from: &str, is_argument: bool) -> String {
        let mut result = String::new();
        let mut at = 0;
        for (start, _) in text.match_indices(from) {
            let before = &text[..start];
            let after = &text[start + from.len()..];
            let ends = |rest: &str| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-');
            let is_own_service = |host: &str| {
                let name = host.rsplit(|c: char| !c.is_alphanumeric() && c != '-').next();
                self.services.iter().any(|service| Some(&**service) == name)
                    && ends(after)
                    && !after.starts_with('.')
            };
            let is_address = before.strip_suffix('.').is_some_and(|host| {
                after.strip_prefix(".svc").is_some_and(ends) || is_own_service(host)
            });
            let is_account = ["system:serviceaccount:", "system:serviceaccounts:"]
                .iter()
                .any(|prefix| before.ends_with(prefix));
            if is_address
                || ends(after) && (is_account || is_argument && before.ends_with("namespace="))
            {
                result.extend([&text[at..start], self.to]);
                at = start + from.len();
            }
        }
        result + &text[at..]
    }
}

fn is_arguments(key: &str) -> bool {
    matches!(key, "args" | "command")
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}
