//! Finds out whether a chart calls `lookup` or `now`, which APIs it may ask for, and where it is random.
//!
//! This is a search for words between `{{` and `}}`, and not a parser. It also looks into packaged
//! subcharts, within fixed limits.

use std::collections::BTreeSet;

use bytes::Bytes;
use freshet_manifest::{Content, Limits, Tree};

use super::randomness::Randomness;

const MAX_SUBCHARTS: usize = 100;
const MAX_SUBCHART_BYTES: usize = 16 << 20;
const MAX_SUBCHART_DEPTH: usize = 3;

/// The template functions that change how Freshet runs Helm.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct TemplateCalls {
    /// Whether a template calls `lookup`.
    pub lookup: bool,
    pub now: bool,
    /// Whether the chart reads `.Capabilities.APIVersions`.
    pub api_versions: bool,
    /// Each word that stands where the group does in `group/v1`.
    pub groups: BTreeSet<String>,
    /// Whether there is a folder `crds/`.
    pub has_crds: bool,
    /// Each `name` in its files that could be that of a CRD.
    pub crd_names: BTreeSet<String>,
    pub randomness: Randomness,
    opened_subcharts: usize,
}

impl TemplateCalls {
    /// The calls of the chart in the folder `root`.
    pub fn of(tree: &Tree, root: &str) -> Self {
        let mut calls = Self::default();
        calls.scan_chart(tree, root, 0);
        calls
    }

    fn scan_chart(&mut self, tree: &Tree, root: &str, depth: usize) {
        for (path, bytes) in tree.files_under(root) {
            let is_subchart = path.contains("charts/") && freshet_manifest::is_archive(bytes);
            if !is_subchart {
                let inside = match path.split_once('/') {
                    // A packaged chart has all of its files in one folder.
                    Some((_, inside)) if depth > 0 => inside,
                    _ => path.strip_prefix(root).unwrap_or(path).trim_start_matches('/'),
                };
                self.randomness.scan(inside, &String::from_utf8_lossy(bytes));
            }
            if path.contains("templates/") {
                let text = String::from_utf8_lossy(bytes);
                self.lookup |= words(&text).any(|word| word == "lookup");
                self.scan(&text);
            } else if path.ends_with("values.yaml") {
                self.scan(&String::from_utf8_lossy(bytes));
            } else if path.starts_with("crds/") || path.contains("/crds/") {
                self.has_crds = true;
                let text = String::from_utf8_lossy(bytes);
                let names = text.lines().filter_map(|line| line.trim().strip_prefix("name: "));
                let names = names.map(|name| name.trim_matches(['"', '\'', ' ']));
                self.crd_names.extend(names.filter(|name| name.contains('.')).map(Into::into));
            }
            if is_subchart && self.scan_subchart(bytes, depth).is_none() {
                self.randomness.assume_anywhere();
            }
        }
    }

    /// `None` if the subchart is beyond the limits, or cannot be read.
    fn scan_subchart(&mut self, archive: &Bytes, depth: usize) -> Option<()> {
        if depth == MAX_SUBCHART_DEPTH || self.opened_subcharts == MAX_SUBCHARTS {
            return None;
        }
        self.opened_subcharts += 1;
        let limits = Limits { unpacked_bytes: MAX_SUBCHART_BYTES, ..Limits::default() };
        let Ok(Content::Tree(subchart)) = Content::from_blob(archive.clone(), &limits) else {
            return None;
        };
        self.scan_chart(&subchart, "", depth + 1);
        Some(())
    }

    /// Adds what is in a template, or in values that a template may use.
    pub fn scan(&mut self, text: &str) {
        self.now |= words(text).any(|word| word.split('.').next() == Some("now"));
        self.api_versions |= text.contains("APIVersions");
        let is_in_group = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
        for (at, _) in text.match_indices("/v") {
            let group = &text[text[..at].trim_end_matches(is_in_group).len()..at];
            if !group.is_empty() && text[at + 2..].starts_with(|c: char| c.is_ascii_digit()) {
                self.groups.insert(group.into());
            }
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let actions = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
    let actions = actions.filter(|action| !action.contains("/*"));
    actions.flat_map(|action| action.split([' ', '\n', '(', ')', '|', '-']))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::chart_files::pack;
    use crate::testing::tree;

    #[test]
    fn a_packaged_subchart_may_be_what_is_random() {
        for (template, is_absent) in [("{{ randAlphaNum 9 }}", false), ("plain", true)] {
            let files = [("db/Chart.yaml", ""), ("db/templates/secret.yaml", template)];
            let packed = pack(&files.map(|(path, text)| (path.into(), text.into()))).unwrap();
            let mut calls = TemplateCalls::default();
            calls.scan_subchart(&packed.into(), 0).unwrap();
            assert_eq!(calls.randomness.is_absent(), is_absent, "{template}");
        }
    }

    #[test]
    fn a_call_is_a_word_in_an_action_and_a_group_stands_before_a_version() {
        let of = |template| {
            TemplateCalls::of(&tree(&[("Chart.yaml", ""), ("templates/a.yaml", template)]), "")
        };
        assert!(of(r#"{{- $a := (lookup "v1" "Secret" "" "") }}"#).lookup);
        assert!(!of("lookup {{/* lookup */}} {{ .Values.lookup }}").lookup);
        let calls = of(r#"{{ .Capabilities.APIVersions.Has "a-b.test/v1beta1/C" }} d/values"#);
        assert!(calls.api_versions);
        assert_eq!(Vec::from_iter(calls.groups), ["a-b.test"]);
    }
}
