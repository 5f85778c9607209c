//! The hooks that `freshet.dev/hook` and `argocd.argoproj.io/hook` make, in any kind of source, and
//! the objects that an annotation says to leave out.

use std::collections::BTreeSet;

use freshet_manifest::{ApplyMode, Directives, ForeignAnnotations, Object};
use freshet_reason::{Fault, Reason};

use super::hook::{self, HookTiming};
use super::{Chart, Hook};
use crate::helm::install_rules::is_hook;

const OWN: &str = "freshet.dev/hook";
const ARGO: &str = "argocd.argoproj.io/hook";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Pre,
    Sync,
    Post,
    PreDelete,
    PostDelete,
}

/// Each phase with Freshet's word for it, and Argo CD's.
const PHASES: [(Phase, &str, &str); 5] = [
    (Phase::Pre, "pre", "PreSync"),
    (Phase::Sync, "sync", "Sync"),
    (Phase::Post, "post", "PostSync"),
    (Phase::PreDelete, "pre-delete", "PreDelete"),
    (Phase::PostDelete, "post-delete", "PostDelete"),
];

/// What Helm's hook annotations mean in a source.
#[derive(Clone, Copy)]
pub enum HelmHooks {
    /// The source is a chart, whose hooks are found later.
    OfChart,
    AsInKubectl,
    AsInArgo,
}

/// The objects that their annotations take out of a source.
#[derive(Default)]
pub struct Annotated {
    /// Each with its wave. An object with no phase is left out.
    taken: Vec<(Object, i32, BTreeSet<Phase>)>,
    foreign: ForeignAnnotations,
}

impl Annotated {
    /// Checks the annotations of all `objects`, and takes out those that are not applied as usual.
    /// `unsupported` gets the instructions that are not honoured.
    pub fn take_from(
        objects: &mut Vec<Object>,
        foreign: ForeignAnnotations,
        helm_hooks: HelmHooks,
        unsupported: &mut BTreeSet<String>,
    ) -> Result<Self, Fault> {
        let mut taken = Vec::new();
        for object in std::mem::take(objects) {
            let (id, metadata) = (object.id(), &object.body()["metadata"]);
            let invalid = |why| {
                let message = format!("{}: {id}: the annotation {why}", object.location());
                Fault::new(Reason::InvalidObject, message)
            };
            let dropped = Directives::check(metadata, foreign).map_err(invalid)?;
            unsupported.extend(
                dropped.iter().map(|what| format!("{what} on {id}, which is applied anyway")),
            );
            let directives = Directives::of(metadata, foreign);
            let phases = if directives.apply == ApplyMode::Ignore {
                Some(BTreeSet::new())
            } else if !metadata["annotations"][OWN].is_null() {
                Some(own_phases(&object).map_err(invalid)?)
            } else if foreign == ForeignAnnotations::All {
                argo_phases(&object, unsupported)
            } else {
                None
            };
            let of_helm = || match helm_hooks {
                HelmHooks::OfChart => None,
                HelmHooks::AsInArgo => {
                    phases_in_argo(&object).or_else(|| helm_phases(&object, unsupported))
                }
                HelmHooks::AsInKubectl => helm_phases(&object, unsupported),
            };
            match phases.or_else(of_helm) {
                Some(phases) => {
                    let weight = hook::words(&object, hook::WEIGHT).find_map(|it| it.parse().ok());
                    let wave = weight.filter(|_| directives.wave == 0).unwrap_or(directives.wave);
                    taken.push((object, wave, phases));
                }
                None => objects.push(object),
            }
        }
        Ok(Self { taken, foreign })
    }

    /// The hooks that have a name, and so could be duplicates.
    pub fn named_hooks(&self) -> impl Iterator<Item = &Object> {
        let hooks = self.taken.iter().filter(|(_, _, phases)| !phases.is_empty());
        hooks.map(|(object, ..)| object).filter(|object| !object.has_generated_name())
    }

    /// Adds the hooks to those that `chart` has from Helm. A wave counts as a weight does.
    pub fn add_to(mut self, chart: &mut Chart) {
        chart.annotations = self.foreign;
        // Hooks run one after another, and a Job may need the other hooks of its wave.
        self.taken.sort_by_key(|(object, wave, _)| {
            let id = object.id();
            (*wave, hook::runs_to_completion(object), hook::rank(&id.kind), id.name.clone())
        });
        for (object, wave, phases) in self.taken {
            chart.unmanaged.extend((!object.has_generated_name()).then(|| object.id().clone()));
            for phase in phases {
                let (list, timing) = match phase {
                    Phase::Pre => (&mut chart.pre_hooks, HookTiming::AtOnce),
                    Phase::Sync => (&mut chart.post_hooks, HookTiming::InWave(wave)),
                    Phase::Post => (&mut chart.post_hooks, HookTiming::WhenHealthy),
                    Phase::PreDelete => (&mut chart.pre_delete_hooks, HookTiming::AtOnce),
                    Phase::PostDelete => (&mut chart.post_delete_hooks, HookTiming::AtOnce),
                };
                list.push(Hook { object: object.clone(), timing, wave: Some(wave) });
            }
        }
        let Chart { pre_hooks, post_hooks, pre_delete_hooks, post_delete_hooks, .. } = chart;
        for list in [pre_hooks, post_hooks, pre_delete_hooks, post_delete_hooks] {
            for hook in list.iter_mut().filter(|hook| hook.wave.is_none()) {
                let wave = Directives::of(&hook.object.body()["metadata"], self.foreign).wave;
                hook.wave = Some(wave).filter(|wave| *wave != 0);
            }
            list.sort_by_key(|hook| (hook.timing, hook.weight()));
        }
    }
}

/// Whether `object` has an annotation of Argo CD that would matter, and is no hook of Helm.
pub fn needs_argo_annotations(object: &Object) -> bool {
    let metadata = &object.body()["metadata"];
    let [with, without] =
        [ForeignAnnotations::All, ForeignAnnotations::Flux].map(|it| Directives::of(metadata, it));
    !is_hook(object) && (with != without || metadata["annotations"][ARGO].is_string())
}

/// Names the objects that the first release applied although Flux would leave them alone.
pub fn warn_as_first_release(objects: &[Object], unsupported: &mut BTreeSet<String>) {
    for object in objects {
        let metadata = &object.body()["metadata"];
        for (name, word) in [("reconcile", "disabled"), ("ssa", "ignore"), ("ssa", "ifnotpresent")]
        {
            let key = format!("kustomize.toolkit.fluxcd.io/{name}");
            let values = ["annotations", "labels"].map(|map| metadata[map][&key].as_str());
            if values.iter().flatten().any(|value| value.eq_ignore_ascii_case(word)) {
                unsupported.insert(format!("{key} on {}, which is applied anyway", object.id()));
            }
        }
    }
}

fn own_phases(object: &Object) -> Result<BTreeSet<Phase>, String> {
    let phase = |word: &str| PHASES.iter().find(|it| it.1 == word).map(|it| it.0);
    let phases: Option<BTreeSet<_>> = hook::words(object, OWN).map(phase).collect();
    phases.filter(|it| !it.is_empty()).ok_or_else(|| {
        format!("{OWN} must be pre, sync, post, pre-delete or post-delete, or a list of those")
    })
}

/// `None` if the object is no hook of Argo CD. As there, a hook for no known phase never runs.
fn argo_phases(object: &Object, unsupported: &mut BTreeSet<String>) -> Option<BTreeSet<Phase>> {
    object.body()["metadata"]["annotations"][ARGO].as_str()?;
    let mut phases = BTreeSet::new();
    for word in hook::words(object, ARGO).filter(|word| *word != "Skip") {
        match PHASES.iter().find(|it| it.2 == word) {
            Some((phase, ..)) => drop(phases.insert(*phase)),
            None => unsupported.extend([format!(
                "{ARGO}: {word} on {}, for which the hook is not run",
                object.id()
            )]),
        }
    }
    Some(phases)
}

/// Argo CD runs a hook for an install or an upgrade in every sync. `None` for any other object.
fn phases_in_argo(object: &Object) -> Option<BTreeSet<Phase>> {
    let phases = hook::events(object).filter_map(|event| match &*event {
        "pre-install" | "pre-upgrade" => Some(Phase::Pre),
        "post-install" | "post-upgrade" => Some(Phase::Post),
        _ => None,
    });
    Some(phases.collect::<BTreeSet<_>>()).filter(|it| !it.is_empty())
}

/// For a hook of Helm outside a chart, as in the output of `helm template`. A hook for an install or an
/// upgrade is an ordinary object there, as with kubectl. Any other must not run at install.
fn helm_phases(object: &Object, unsupported: &mut BTreeSet<String>) -> Option<BTreeSet<Phase>> {
    let events: Vec<_> = hook::events(object).collect();
    let id = object.id();
    if events.is_empty()
        || events.iter().any(|it| it.ends_with("-install") || it.ends_with("-upgrade"))
    {
        let runs_too_soon = !events.is_empty() && hook::runs_to_completion(object);
        let what = || format!("{} outside a chart on {id}, which is applied anyway", hook::EVENTS);
        unsupported.extend(runs_too_soon.then(what));
        return None;
    }
    let phase =
        |event: &String| PHASES.iter().find(|it| it.1 == event && event.ends_with("-delete"));
    let phases: BTreeSet<_> = events.iter().filter_map(phase).map(|it| it.0).collect();
    let what = || format!("{} outside a chart on {id}, which is left out", hook::EVENTS);
    unsupported.extend(phases.is_empty().then(what));
    Some(phases)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::object;

    fn job(name: &str, annotations: &Value) -> Object {
        object("batch/v1", "Job", name, annotations)
    }

    fn argo(name: &str, phases: &str, wave: &str) -> Object {
        job(name, &json!({ARGO: phases, "argocd.argoproj.io/sync-wave": wave}))
    }

    /// The chart, the names of the objects that are left, and what is not supported.
    fn split(mut all: Vec<Object>, foreign: ForeignAnnotations) -> (Chart, Vec<String>, String) {
        let mut unsupported = BTreeSet::new();
        let annotated =
            Annotated::take_from(&mut all, foreign, HelmHooks::OfChart, &mut unsupported).unwrap();
        let (mut chart, objects) = Chart::split(all, "install", &mut unsupported);
        annotated.add_to(&mut chart);
        let names = objects.iter().map(|it| it.id().name.clone()).collect();
        (chart, names, Vec::from_iter(unsupported).join("; "))
    }

    fn names(hooks: &[Hook]) -> Vec<&str> {
        hooks.iter().map(|hook| &*hook.object.id().name).collect()
    }

    #[test]
    fn hooks_run_by_phase_and_wave_and_a_job_is_last_in_its_wave() {
        let all = vec![
            argo("both", "PostSync, PreSync", "1"),
            argo("migrate", "PreSync", "0"),
            object("a.test/v1", "ExternalSecret", "password", &json!({OWN: "pre"})),
            job("helm", &json!({"helm.sh/hook": "pre-install,post-install", hook::WEIGHT: "-1"})),
            argo("seed", "Sync", "2"),
            argo("cleanup", "PostDelete", "0"),
            job("plain", &json!({})),
        ];
        let (chart, objects, unsupported) = split(all, ForeignAnnotations::All);
        assert_eq!(names(&chart.pre_hooks), ["helm", "password", "migrate", "both"]);
        assert_eq!(names(&chart.post_hooks), ["seed", "helm", "both"]);
        let timings: Vec<_> = chart.post_hooks.iter().map(|hook| hook.timing).collect();
        assert_eq!(timings, [HookTiming::InWave(2), HookTiming::AtOnce, HookTiming::WhenHealthy]);
        assert_eq!(names(&chart.post_delete_hooks), ["cleanup"]);
        assert_eq!((objects, &*unsupported), (vec!["plain".into()], ""));
    }

    #[test]
    fn what_is_skipped_or_has_no_known_phase_is_neither_run_nor_applied() {
        let all = vec![
            argo("skipped", "Skip", "0"),
            argo("alarm", "SyncFail", "0"),
            job("ignored", &json!({"kustomize.toolkit.fluxcd.io/ssa": "Ignore"})),
        ];
        let (chart, objects, unsupported) = split(all, ForeignAnnotations::All);
        assert_eq!((chart.all_hooks().count(), objects.len(), chart.unmanaged.len()), (0, 0, 3));
        assert_eq!(
            unsupported,
            format!("{ARGO}: SyncFail on Job alarm, for which the hook is not run")
        );
    }

    #[test]
    fn in_a_chart_argo_cd_counts_only_if_asked_for_and_then_overrides_helm() {
        let both = job("both", &json!({ARGO: "PostSync", "helm.sh/hook": "pre-install"}));
        let all = vec![both, argo("argo", "PreSync", "0"), job("own", &json!({OWN: "post"}))];
        assert_eq!(
            all.iter().map(needs_argo_annotations).collect::<Vec<_>>(),
            [false, true, false]
        );

        let (chart, objects, _) = split(all.clone(), ForeignAnnotations::Flux);
        assert_eq!([names(&chart.pre_hooks), names(&chart.post_hooks)], [["both"], ["own"]]);
        assert_eq!(objects, ["argo"]);
        let (chart, ..) = split(all, ForeignAnnotations::All);
        assert_eq!(names(&chart.pre_hooks), ["argo"]);
        assert_eq!(names(&chart.post_hooks), ["both", "own"]);
    }

    #[test]
    fn argo_cds_delete_policy_counts_for_an_annotated_hook_alone() {
        let policy = "argocd.argoproj.io/hook-delete-policy";
        let annotations =
            json!({ARGO: "PreSync", "helm.sh/hook": "pre-install", policy: "HookSucceeded"});
        let is_deleted = [ForeignAnnotations::All, ForeignAnnotations::Flux].map(|foreign| {
            split(vec![job("a", &annotations)], foreign).0.pre_hooks[0].is_deleted_on_success()
        });
        assert_eq!(is_deleted, [true, false]);
    }

    #[test]
    fn outside_a_chart_no_hook_of_helm_for_another_event_runs_at_install() {
        let events = ["pre-install,pre-delete", "post-delete", "test", "pre-rollback"];
        let mut all = Vec::from(events.map(|it| job(it, &json!({hook::EVENTS: it}))));
        let (mut chart, mut unsupported) = (Chart::default(), BTreeSet::new());
        let annotated = Annotated::take_from(
            &mut all,
            ForeignAnnotations::All,
            HelmHooks::AsInKubectl,
            &mut unsupported,
        );
        annotated.unwrap().add_to(&mut chart);
        assert_eq!(all.iter().map(|it| &it.id().name).collect::<Vec<_>>(), [events[0]]);
        assert_eq!(names(&chart.post_delete_hooks), ["post-delete"]);
        assert_eq!((chart.all_hooks().count(), unsupported.len()), (1, 3));
    }

    #[test]
    fn an_unknown_phase_of_freshets_own_is_refused() {
        for phase in [json!("before"), json!(""), json!("pre,"), json!(true)] {
            let mut all = vec![job("a", &json!({OWN: phase}))];
            let result = Annotated::take_from(
                &mut all,
                ForeignAnnotations::All,
                HelmHooks::AsInKubectl,
                &mut BTreeSet::new(),
            );
            assert!(
                result.err().unwrap().message.contains("Job a: the annotation freshet.dev/hook")
            );
        }
    }
}
