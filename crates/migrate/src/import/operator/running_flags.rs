//! Makes a provider's overrides give the arguments that its pods run with, so that none restarts.
//!
//! What Cluster API Operator makes of the same Provider depends on its version:
//!
//! | Versions | Difference |
//! |---|---|
//! | All | Flags from a map come in random order. 0.27 changed the order of the others |
//! | Before 0.15 | The key `namespace` of `args` is ignored |
//! | 0.24 to 0.26 | Any `manager` sets `--insecure-diagnostics`, also to false |
//! | Before 0.26 | `featureGates` replace the manifest's gates, and are not merged with them |
//!
//! No object says which version wrote a Deployment, so the running arguments decide.

use freshet_api::{AdditionalDeployment, Manager};
use serde_json::Value;

use crate::spec_reader::SpecReader;

const FEATURE_GATES: &str = "--feature-gates";
const INSECURE_DIAGNOSTICS: &str = "--insecure-diagnostics";

struct Container<'a> {
    deployment: &'a str,
    name: &'a str,
    /// Each `flag=value`, in order.
    flags: Vec<(&'a str, &'a str)>,
    /// Whether overrides set flags of this container.
    is_overridden: bool,
}

/// The containers of one provider's Deployments.
pub(super) struct RunningFlags<'a>(Vec<Container<'a>>);

impl Container<'_> {
    fn value_of(&self, flag: &str) -> Option<&str> {
        self.flags.iter().find(|(own, _)| *own == flag).map(|(_, value)| *value)
    }
}

impl<'a> RunningFlags<'a> {
    /// `label` is the provider's value of `cluster.x-k8s.io/provider`.
    pub fn of(deployments: impl Iterator<Item = &'a Value>, label: &str) -> Self {
        let list = |value: &'a Value| value.as_array().into_iter().flatten();
        let own =
            deployments.filter(|it| it["metadata"]["labels"]["cluster.x-k8s.io/provider"] == label);
        let containers = own.flat_map(|deployment| {
            list(&deployment["spec"]["template"]["spec"]["containers"]).map(move |it| Container {
                deployment: deployment["metadata"]["name"].as_str().unwrap_or_default(),
                name: it["name"].as_str().unwrap_or_default(),
                flags: list(&it["args"]).filter_map(|arg| arg.as_str()?.split_once('=')).collect(),
                is_overridden: false,
            })
        });
        Self(containers.collect())
    }

    /// Changes the overrides of the Deployment `name`, or with `None` of the provider's main one.
    pub fn reproduce(
        &mut self,
        name: Option<&str>,
        overrides: &mut AdditionalDeployment,
        reader: &mut SpecReader,
    ) {
        let field = name.map(|name| format!("additionalDeployments.{name}.")).unwrap_or_default();
        let is_only = self.0.iter().all(|it| it.deployment == self.0[0].deployment);
        let is_meant = |own: &str| match name {
            Some(name) => own == name,
            None => is_only || own.starts_with("ca") && own.ends_with("-controller-manager"),
        };
        let mut running: Vec<_> = self.0.iter_mut().filter(|it| is_meant(it.deployment)).collect();
        let mut has_several_args = false;
        for wanted in overrides.deployment.iter_mut().flat_map(|it| &mut it.containers) {
            let mut has_namespace = false;
            for container in running.iter_mut().filter(|it| it.name == wanted.name) {
                container.is_overridden |= !wanted.args.is_empty();
                has_namespace |= container.value_of("namespace").is_some();
            }
            if !has_namespace && wanted.args.remove("namespace").is_some() {
                reader.note(
                    &format!("{field}deployment.containers.args.namespace"),
                    "not carried over: the operator ignores it too",
                );
            }
            has_several_args |= wanted.args.len() > 1;
        }
        if running.is_empty() && (has_several_args || overrides.manager.is_some()) {
            let text = "the flags that the operator adds, and their order, vary, so the pods may \
                restart once; to keep the running flags, import with --live, or include the \
                Deployment in a file";
            let part = if has_several_args { "deployment" } else { "manager" };
            reader.note(&format!("{field}{part}"), text);
        }
        let index = running.iter().position(|it| it.name == "manager").unwrap_or(0);
        if let (Some(manager), Some(container)) = (&mut overrides.manager, running.get_mut(index)) {
            container.is_overridden = true;
            let fixed = reproduce_manager(manager, container).join(" and ");
            if !fixed.is_empty() {
                let text = format!(
                    "additionalArgs fixes {fixed} at the running value, and overrides the other \
                     fields; remove that when the pods may restart"
                );
                reader.note(&format!("{field}manager"), text);
            }
        }
    }

    /// The value of `flagOrder`. A container whose order contradicts that of the containers before it
    /// gets entries of its own.
    pub fn order(&self) -> Vec<String> {
        let (mut shared, mut own) = (Vec::new(), Vec::new());
        for Container { deployment, name, flags, .. } in self.0.iter().filter(|it| it.is_overridden)
        {
            let flags = || flags.iter().map(|(flag, _)| (*flag).to_owned());
            for flag in flags() {
                if !shared.contains(&flag) {
                    shared.push(flag);
                }
            }
            if !flags().is_sorted_by_key(|flag| shared.iter().position(|it| *it == flag)) {
                own.extend(flags().map(|flag| format!("{deployment}/{name}/{flag}")));
            }
        }
        [shared, own].concat()
    }
}

/// `additionalArgs` replace a flag of the manifest where it stands, or else add it. So they give the
/// running value whether that came from the manifest or from the operator. Returns the flags that were set.
fn reproduce_manager(manager: &mut Manager, container: &Container<'_>) -> Vec<&'static str> {
    let mut fixed = Vec::new();
    let is_insecure = manager.metrics.as_ref().and_then(|it| it.insecure_diagnostics) == Some(true);
    if !is_insecure && container.value_of(INSECURE_DIAGNOSTICS) == Some("false") {
        manager.additional_args.insert(INSECURE_DIAGNOSTICS.into(), "false".into());
        fixed.push(INSECURE_DIAGNOSTICS);
    }
    let mut gates: Vec<_> =
        manager.feature_gates.iter().map(|(name, is_on)| format!("{name}={is_on}")).collect();
    gates.sort();
    if !gates.is_empty() && container.value_of(FEATURE_GATES) == Some(&gates.join(",")) {
        manager.feature_gates.clear();
        manager.additional_args.insert(FEATURE_GATES.into(), gates.join(","));
        fixed.push(FEATURE_GATES);
    }
    fixed
}
