//! The hooks of a Component, which are not in its inventory.
//!
//! They are shown only while one runs or has failed. A hook may come from a revision that the record
//! does not have, because that revision has not begun. So the Secrets that the spec names are read, and
//! whatever the hook's containers are given counts as secret too: a chart may have looked it up.

use freshet_apply::{Redactor, pod_log};
use freshet_render::gather_inputs;
use serde_json::{Value, json};

use super::Inspection;
use crate::component::is_at_hook;
use crate::render::FileThenCluster;

/// A shorter word of a command is not taken for a secret, unless it follows `=`.
const SHORTEST_SECRET_WORD: usize = 8;

impl Inspection {
    /// The namespace in which hooks run unless they name another. `None` while no hook is shown.
    pub(super) fn hook_namespace(&self) -> Option<&String> {
        let spec = self.component.spec.as_ref().ok().filter(|_| is_at_hook(&self.component))?;
        Some(spec.target_namespace.as_ref().unwrap_or(&self.component.namespace))
    }

    pub(super) fn shows_hook(&self, live: &Value) -> bool {
        is_at_hook(&self.component) && self.component.owner().has_hook(live)
    }

    /// What a hook may have from Secrets, besides what the record knows.
    pub(super) async fn hook_redactor(&self) -> Redactor {
        let mut redactor = Redactor::default();
        let Some(spec) =
            self.component.spec.as_ref().ok().filter(|_| self.record.is_at_pre_hooks())
        else {
            return redactor;
        };
        let namespace = &*self.component.namespace;
        let mut references = FileThenCluster { file: &[], namespace, client: Some(&self.home) };
        match Box::pin(gather_inputs(spec, (namespace, &self.component.name), &[], &mut references))
            .await
        {
            Ok(inputs) if !inputs.can_decrypt() => {
                redactor.extend(&inputs.redactor());
                inputs.secret_variables().for_each(|value| redactor.add(&value.into()));
            }
            _ => redactor.mark_incomplete(),
        }
        redactor
    }
}

/// Adds the values of the variables, and the long words of the commands, of a hook's Job or pod.
pub fn add_literals(redactor: &mut Redactor, live: &Value) {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let pod = live["spec"]["template"].get("spec").unwrap_or(&live["spec"]);
    for container in items(&pod["initContainers"]).chain(items(&pod["containers"])) {
        let values = items(&container["env"]).filter_map(|variable| variable["value"].as_str());
        let texts =
            items(&container["command"]).chain(items(&container["args"])).filter_map(Value::as_str);
        let words =
            texts.flat_map(|text| text.split(|c: char| c.is_whitespace() || "'\"".contains(c)));
        let words = words.filter_map(|word| match word.split_once('=') {
            Some((name, value)) if !name.contains("://") => Some(value),
            _ => Some(word).filter(|word| word.len() >= SHORTEST_SECRET_WORD),
        });
        for text in values.chain(words) {
            pod_log::add_secret(redactor, &json!({"stringData": {"value": text}}));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_hook_is_given_counts_as_secret() {
        let container = json!({
            "env": [{"name": "KEY", "value": "horse"}],
            "command": ["sh", "-c", "migrate --pin=4711 -p 'swordfish' pg://app:staple@db/x?a=b"],
        });
        let pod = json!({"spec": {"containers": [container]}});
        for live in [json!({"spec": {"template": pod}}), pod] {
            let mut redactor = Redactor::default();
            add_literals(&mut redactor, &live);
            assert_eq!(
                redactor.redact("migrate: horse 4711 swordfish staple"),
                "migrate: *** *** *** ***"
            );
        }
    }
}
