//! What the annotations of an object say about when and how to write it, and whether to delete it.
//!
//! Freshet's own annotations always count, and override those of Argo CD and Flux.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const WAVE: &str = "freshet.dev/wave";
const APPLY: &str = "freshet.dev/apply";
const PRUNE: &str = "freshet.dev/prune";
const REPLACE: &str = "freshet.dev/replace";
const ARGO_WAVE: &str = "argocd.argoproj.io/sync-wave";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const FLUX_APPLY: &str = "kustomize.toolkit.fluxcd.io/ssa";
const FLUX_FORCE: &str = "kustomize.toolkit.fluxcd.io/force";

/// The sync options that Freshet honours, and those that ask for what it does anyway.
const KNOWN_OPTIONS: [&str; 18] = [
    "Prune=false",
    "Prune=true",
    "Delete=false",
    "Delete=true",
    "Replace=true",
    "Replace=false",
    "Force=true",
    "Force=false",
    "PruneLast=false",
    "Validate=true",
    "ServerSideApply=true",
    "ServerSideApply=false",
    "SkipDryRunOnMissingResource=true",
    "SkipDryRunOnMissingResource=false",
    "ApplyOutOfSyncOnly=true",
    "RespectIgnoreDifferences=true",
    "PrunePropagationPolicy=background",
    "ClientSideApplyMigration=true",
];

/// The annotations of Flux that Freshet does not honour when they are `disabled`.
const FLUX_ONLY: [&str; 2] =
    ["kustomize.toolkit.fluxcd.io/reconcile", "helm.toolkit.fluxcd.io/driftDetection"];

/// The annotations of Argo CD that Freshet does not honour, each with the word that matters.
const ARGO_ONLY: [(&str, &str); 3] = [
    ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
    ("argocd.argoproj.io/ignore-healthcheck", "true"),
    ("argocd.argoproj.io/ignore-restart-policy", "true"),
];

/// Which annotations of other tools count. It is fixed when a revision is rendered, and records store
/// it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ForeignAnnotations {
    /// None, as in the first release.
    #[default]
    None,
    /// Those of Flux, as in a chart.
    Flux,
    /// Those of Flux and of Argo CD.
    All,
}

/// How an object is kept equal to its manifest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ApplyMode {
    /// The object is written and repaired.
    #[default]
    Override,
    /// As [`Self::Override`], and fields that someone adds with kubectl stay.
    Merge,
    /// The object is created, and then left alone.
    IfNotPresent,
    /// The object is neither written nor deleted.
    Ignore,
}

impl ApplyMode {
    fn parse(word: &str) -> Option<Self> {
        Some(match &*word.trim().to_lowercase() {
            "override" => Self::Override,
            "merge" => Self::Merge,
            "ifnotpresent" => Self::IfNotPresent,
            "ignore" => Self::Ignore,
            _ => return None,
        })
    }
}

/// The instructions in the annotations of one object.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "each comes from an annotation of its own")]
pub struct Directives {
    /// The object is written once all lower waves are healthy.
    pub wave: i32,
    /// How the object is kept.
    pub apply: ApplyMode,
    /// Whether the object is deleted and created again when an immutable field changes.
    pub replace: bool,
    /// As `replace`, but only for a kind of Kubernetes itself. An operator may delete data with a
    /// custom resource.
    pub replace_built_in: bool,
    /// Whether the object is kept when it leaves the source.
    pub outlives_manifest: bool,
    /// Whether the object is kept when its owner is deleted.
    pub outlives_owner: bool,
}

impl Directives {
    /// Reads the `metadata` of a manifest or of a live object. A value that
    /// [is not valid](Self::check) counts as absent.
    pub fn of(metadata: &Value, foreign: ForeignAnnotations) -> Self {
        let source = Annotations { metadata, foreign };
        let has_option = |wanted: &[&str]| {
            let mut options = source.argo_words(ARGO_OPTIONS);
            options.any(|it| wanted.iter().any(|word| word.eq_ignore_ascii_case(it)))
        };
        let is_kept = |options| source.own(PRUNE).map_or(has_option(options), |it| it != "true");
        let outlives_manifest = is_kept(&["Prune=false", "Prune=confirm"]);
        let outlives_owner = is_kept(&["Delete=false", "Delete=confirm"]);
        let is_forced = source.flux(FLUX_FORCE).any(|it| it.eq_ignore_ascii_case("enabled"))
            || has_option(&["Force=true"]);
        // With this option alone Argo CD deletes nothing, so it does not override one that keeps.
        let is_replaced = has_option(&["Replace=true"]) && !(outlives_manifest || outlives_owner);
        let mut waves = source.own(WAVE).into_iter().chain(source.argo(ARGO_WAVE));
        let mut modes = source.own(APPLY).into_iter().chain(source.flux(FLUX_APPLY));
        Self {
            wave: waves.find_map(parse_wave).unwrap_or(0),
            apply: modes.find_map(ApplyMode::parse).unwrap_or_default(),
            replace: source.own(REPLACE).map_or(is_forced, |it| it == "true"),
            replace_built_in: source
                .own(REPLACE)
                .map_or(is_forced || is_replaced, |it| it == "true"),
            outlives_manifest,
            outlives_owner,
        }
    }

    /// Fails if an annotation of Freshet has a value that it cannot have. Otherwise names the
    /// instructions for other tools that count, would change what happens, and are not honoured.
    pub fn check(metadata: &Value, foreign: ForeignAnnotations) -> Result<Vec<String>, String> {
        let source = Annotations { metadata, foreign };
        let is_wrong = |key: &str, is_valid: fn(&str) -> bool| {
            !metadata["annotations"][key].is_null() && !source.own(key).is_some_and(is_valid)
        };
        if is_wrong(WAVE, |it| parse_wave(it).is_some()) {
            return Err(format!("{WAVE} must be a whole number in quotes, such as \"1\""));
        } else if is_wrong(APPLY, |it| ApplyMode::parse(it).is_some()) {
            return Err(format!("{APPLY} must be IfNotPresent, Merge, Ignore or Override"));
        }
        let mut unsupported = Vec::new();
        if source.argo(ARGO_WAVE).is_some_and(|it| parse_wave(it).is_none()) {
            unsupported.push(format!("{ARGO_WAVE} that is not a whole number"));
        }
        for option in source.argo_words(ARGO_OPTIONS) {
            if !KNOWN_OPTIONS.iter().any(|known| known.eq_ignore_ascii_case(option)) {
                unsupported.push(format!("{ARGO_OPTIONS}: {option}"));
            }
        }
        for (key, word) in ARGO_ONLY {
            if source.argo_words(key).any(|it| it == word) {
                unsupported.push(format!("{key}: {word}"));
            }
        }
        if source.flux(FLUX_APPLY).any(|it| ApplyMode::parse(it).is_none()) {
            unsupported.push(format!("{FLUX_APPLY} with an unknown value"));
        }
        for key in FLUX_ONLY {
            if source.flux(key).any(|it| it.eq_ignore_ascii_case("disabled")) {
                unsupported.push(key.into());
            }
        }
        Ok(unsupported)
    }
}

fn parse_wave(text: &str) -> Option<i32> {
    text.trim().parse().ok()
}

#[derive(Clone, Copy)]
struct Annotations<'a> {
    metadata: &'a Value,
    foreign: ForeignAnnotations,
}

impl<'a> Annotations<'a> {
    fn own(self, key: &str) -> Option<&'a str> {
        self.metadata["annotations"][key].as_str()
    }

    fn argo(self, key: &str) -> Option<&'a str> {
        self.own(key).filter(|_| self.foreign == ForeignAnnotations::All)
    }

    fn argo_words(self, key: &str) -> impl Iterator<Item = &'a str> {
        let words = self.argo(key).into_iter().flat_map(|list| list.split(','));
        words.map(str::trim).filter(|word| !word.is_empty())
    }

    /// Flux takes a label as well as an annotation.
    fn flux(self, key: &str) -> impl Iterator<Item = &'a str> {
        let values = ["annotations", "labels"].map(|map| self.metadata[map][key].as_str());
        values.into_iter().flatten().filter(move |_| self.foreign != ForeignAnnotations::None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ForeignAnnotations::{All, Flux};
    use super::*;

    fn of(annotations: &Value, foreign: ForeignAnnotations) -> Directives {
        Directives::of(&json!({"annotations": annotations}), foreign)
    }

    fn check(key: &str, value: impl Into<Value>) -> Result<Vec<String>, String> {
        Directives::check(&json!({"annotations": {key: value.into()}}), All)
    }

    #[test]
    fn each_tool_counts_only_where_it_is_asked_for() {
        let annotations = json!({
            ARGO_WAVE: "-3",
            ARGO_OPTIONS: "ServerSideApply=true, Prune=false,Force=true",
            FLUX_APPLY: "ifnotpresent",
        });
        let of_flux = Directives { apply: ApplyMode::IfNotPresent, ..Directives::default() };
        let of_both = Directives {
            wave: -3,
            replace: true,
            replace_built_in: true,
            outlives_manifest: true,
            ..of_flux
        };
        assert_eq!(of(&annotations, All), of_both);
        assert_eq!(of(&annotations, Flux), of_flux);
        assert_eq!(of(&annotations, ForeignAnnotations::None), Directives::default());
        assert!(Directives::of(&json!({"labels": {FLUX_FORCE: "Enabled"}}), Flux).replace);
    }

    #[test]
    fn freshets_own_annotations_win() {
        let annotations = json!({
            WAVE: "+2",
            ARGO_WAVE: "5",
            APPLY: "Override",
            FLUX_APPLY: "Ignore",
            REPLACE: "false",
            FLUX_FORCE: "enabled",
        });
        assert_eq!(of(&annotations, All), Directives { wave: 2, ..Directives::default() });
    }

    #[test]
    fn a_deletion_that_argo_cd_would_ask_about_does_not_happen() {
        let found = of(&json!({ARGO_OPTIONS: "Delete=confirm"}), All);
        assert_eq!((found.outlives_manifest, found.outlives_owner), (false, true));
        assert_eq!(check(ARGO_OPTIONS, "Delete=confirm").unwrap().len(), 1);
    }

    #[test]
    fn replace_alone_recreates_no_custom_resource_and_no_object_that_is_to_be_kept() {
        let replaces = |options| {
            let directives = of(&json!({ARGO_OPTIONS: options}), All);
            (directives.replace_built_in, directives.replace)
        };
        assert_eq!(replaces("Replace=true"), (true, false));
        assert_eq!(replaces("Replace=true,Force=true"), (true, true));
        assert_eq!(replaces("Replace=true,Delete=false"), (false, false));
    }

    #[test]
    fn a_wrong_value_of_freshets_own_is_refused() {
        for wave in [json!("first"), json!("1.5"), json!(""), json!("99999999999"), json!(1)] {
            assert!(check(WAVE, wave).unwrap_err().contains("whole number"));
        }
        assert!(check(APPLY, "Once").unwrap_err().contains("IfNotPresent"));
    }

    #[test]
    fn only_instructions_that_are_dropped_are_named() {
        for (key, value, count) in [
            (ARGO_WAVE, "late", 1),
            (ARGO_OPTIONS, "PruneLast=true, Validate=false,", 2),
            (ARGO_OPTIONS, "SkipDryRunOnMissingResource=true,Delete=false", 0),
            ("argocd.argoproj.io/compare-options", "IgnoreExtraneous", 1),
            ("argocd.argoproj.io/compare-options", "ServerSideDiff=true", 0),
            ("argocd.argoproj.io/tracking-id", "a", 0),
            (FLUX_APPLY, "Merge", 0),
            (FLUX_APPLY, "Sometimes", 1),
            ("kustomize.toolkit.fluxcd.io/reconcile", "disabled", 1),
            ("kustomize.toolkit.fluxcd.io/reconcile", "enabled", 0),
        ] {
            assert_eq!(check(key, value).unwrap().len(), count, "{key}: {value}");
        }
    }
}
