//! Edits a container's arguments exactly as Cluster API Operator does.
//!
//! Any difference, even in order, would change the pod template of a provider that Freshet takes
//! over from the operator, and so restart its pods.

use std::collections::BTreeMap;

use freshet_api::{Interval, Manager};
use serde_json::Value;

const FEATURE_GATES: &str = "--feature-gates";
const DEFAULT_VERBOSITY: u16 = 1;

/// The `args` of one container.
pub struct Flags {
    args: Vec<Value>,
    /// How many arguments the manifest had. Added flags come after those.
    original_count: usize,
}

fn split(arg: &Value) -> Option<(&str, &str)> {
    arg.as_str()?.split_once('=')
}

impl Flags {
    pub fn of(args: &Value) -> Self {
        let args = args.as_array().cloned().unwrap_or_default();
        Self { original_count: args.len(), args }
    }

    /// The arguments, or `None` if there are none. Added flags that `order` lists come first.
    ///
    /// `scope` is `DEPLOYMENT/CONTAINER/`. If entries of `order` begin with it, only those count.
    pub fn into_args(mut self, order: &[String], scope: &str) -> Option<Vec<Value>> {
        let own: Vec<_> = order.iter().filter_map(|it| it.strip_prefix(scope)).collect();
        let order = if own.is_empty() { order.iter().map(String::as_str).collect() } else { own };
        self.args[self.original_count..].sort_by_key(|arg| {
            let flag = split(arg).map(|(flag, _)| flag);
            order.iter().take_while(|listed| Some(**listed) != flag).count()
        });
        Some(self.args).filter(|args| !args.is_empty())
    }

    /// Replaces `flag=…`, or else appends it. A bare `flag` stays, and the later flag counts.
    pub fn set(&mut self, flag: &str, value: &dyn ToString) {
        let new = format!("{flag}={}", value.to_string()).into();
        match self.args.iter_mut().find(|arg| split(arg).is_some_and(|(own, _)| own == flag)) {
            Some(arg) => *arg = new,
            None => self.args.push(new),
        }
    }

    fn set_if(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value.map(|value| value.to_string()).filter(|text| !text.is_empty()) {
            self.set(flag, &value);
        }
    }

    /// Sets the flags that the fields of `manager` stand for.
    pub fn set_all(&mut self, manager: &Manager) {
        let manager = manager.clone();
        for (kind, count) in manager.controller.unwrap_or_default().group_kind_concurrency {
            self.set(&format!("--{}-concurrency", kind.to_lowercase()), &count);
        }
        self.set_if(
            "--max-concurrent-reconciles",
            manager.max_concurrent_reconciles.filter(|&it| it > 0),
        );
        self.set_if("--namespace", manager.cache_namespace);
        self.set_if("--health-addr", manager.health.and_then(|it| it.health_probe_bind_address));
        let election = manager.leader_election.unwrap_or_default();
        self.set_if("--leader-elect", election.leader_elect);
        if election.leader_elect == Some(true) {
            let lease = [election.resource_namespace, election.resource_name]
                .map(Option::unwrap_or_default);
            self.set_if(
                "--leader-election-id",
                (!lease.contains(&String::new())).then(|| lease.join("/")),
            );
            self.set_if("--leader-elect-lease-duration", seconds(election.lease_duration));
            self.set_if("--leader-elect-renew-deadline", seconds(election.renew_deadline));
            self.set_if("--leader-elect-retry-period", seconds(election.retry_period));
        }
        let metrics = manager.metrics.unwrap_or_default();
        let webhook = manager.webhook.unwrap_or_default();
        self.set_if("--metrics-bind-addr", metrics.bind_address);
        self.set_if("--diagnostics-address", metrics.diagnostics_address);
        self.set_if("--insecure-diagnostics", metrics.insecure_diagnostics.filter(|&it| it));
        self.set_if("--webhook-host", webhook.host);
        self.set_if("--webhook-port", webhook.port);
        self.set_if("--webhook-cert-dir", webhook.cert_dir);
        self.set_if("--sync-period", seconds(manager.sync_period));
        self.set_if("--profiler-address", manager.profiler_address);
        self.set_if("--v", manager.verbosity.filter(|&it| it != DEFAULT_VERBOSITY));
        if !manager.feature_gates.is_empty() {
            self.merge_gates(&manager.feature_gates);
        }
        manager.additional_args.iter().for_each(|(flag, value)| self.set(flag, value));
    }

    fn merge_gates(&mut self, wanted: &BTreeMap<String, bool>) {
        let own = self.args.iter().filter_map(split).find(|(flag, _)| *flag == FEATURE_GATES);
        let kept =
            own.into_iter().flat_map(|(_, gates)| gates.split(',')).map(str::trim).filter(|gate| {
                gate.split_once('=').is_some_and(|(name, _)| !wanted.contains_key(name))
            });
        let mut gates: Vec<_> = kept.map(str::to_owned).collect();
        gates.extend(wanted.iter().map(|(name, is_on)| format!("{name}={is_on}")));
        gates.sort();
        self.set(FEATURE_GATES, &gates.join(","));
    }
}

/// Rounds to whole seconds. `None` if the result is zero.
fn seconds(interval: Option<Interval>) -> Option<String> {
    let seconds = (interval?.duration()?.as_millis() + 500) / 1000;
    (seconds > 0).then(|| format!("{seconds}s"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::yaml;

    #[test]
    fn flags_are_replaced_in_place_and_added_in_the_given_order() {
        let mut flags = Flags::of(&json!(["--leader-elect", "--feature-gates=B=true, C=true"]));
        flags.set_all(&yaml(
            "{featureGates: {A: true, C: false}, leaderElection: {leaderElect: false},
              syncPeriod: 1500ms, verbosity: 1}",
        ));
        let expected = [
            "--leader-elect",
            "--feature-gates=A=true,B=true,C=false",
            "--sync-period=2s",
            "--leader-elect=false",
        ];
        assert_eq!(flags.into_args(&["--sync-period".into()], "a/b/").unwrap(), expected);
    }
}
