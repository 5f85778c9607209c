//! Finds out whether a second run of Helm could give anything else than the first. No I/O.
//!
//! This is a search for words in every file of the chart, and in the values. It errs towards "could": that
//! costs only the second run. Many charts give their tests random names, and nothing else. Those need no
//! second run either, because a revision keeps its tests, and Helm too names them anew in each release.

use std::collections::BTreeSet;

use super::chart_files::own_path;
use super::output;

/// These count wherever they stand, because `tpl` can run any text.
#[rustfmt::skip]
const RANDOM_FUNCTIONS: [&str; 15] = [
    "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle", "bcrypt", "htpasswd",
    "encryptAES", "genPrivateKey", "genCA", "genSelfSignedCert", "genSignedCert", "getHostByName",
];
/// These read the clock, or give a mapping in any order. They are common words, so they count only in actions.
#[rustfmt::skip]
const UNSTABLE_FUNCTIONS: [&str; 9] = [
    "now", "ago", "date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone", "durationRound", "values",
];
/// With these, a template can pass a value on to other templates.
const SHARING_WORDS: [&str; 7] =
    ["define", "block", "set", "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite"];

/// Where a chart may be random.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Randomness {
    is_anywhere: bool,
    /// The templates whose random values stay in their own output.
    templates: BTreeSet<String>,
    /// In a file that only `tpl` can run.
    is_in_other_file: bool,
    calls_tpl: bool,
    /// Whether a template may put another together, or take one from elsewhere.
    makes_templates: bool,
}

impl Randomness {
    /// Adds a file of the chart. The values have no path.
    pub fn scan(&mut self, path: &str, text: &str) {
        let (path, mut words) = (own_path(path), BTreeSet::new());
        let is_template = path.starts_with("templates/");
        for rest in text.split("{{").skip(1) {
            // An action with no end has another `{{` in one of its strings.
            self.makes_templates |= !rest.contains("}}");
            let inside = rest.split("}}").next().unwrap_or_default();
            if !inside.trim_start_matches(['-', ' ']).starts_with("/*") {
                let chains = inside.split(|c: char| !c.is_alphanumeric() && !"_.$".contains(c));
                words.extend(chains.filter_map(|chain| chain.split('.').next()));
            }
        }
        let has_any = |names: &[&str]| names.iter().any(|name| words.contains(name));
        self.calls_tpl |= has_any(&["tpl"]);
        self.makes_templates |= has_any(&["lookup", "b64dec", "b32dec"]);
        // In a template, `keys` is sorted.
        let is_random = RANDOM_FUNCTIONS.iter().any(|name| text.contains(name))
            || has_any(&UNSTABLE_FUNCTIONS)
            || !is_template && has_any(&["keys"]);
        if is_random && is_template && path.contains("test") && !has_any(&SHARING_WORDS) {
            self.templates.insert(path.into());
        } else if is_random && path.contains("templates/") {
            self.is_anywhere = true;
        } else if is_random {
            self.is_in_other_file = true;
        }
    }

    /// For a part of the chart that could not be searched.
    pub fn assume_anywhere(&mut self) {
        self.is_anywhere = true;
    }

    /// Whether nothing at all is random.
    pub fn is_absent(&self) -> bool {
        self.templates.is_empty() && self.is_confined()
    }

    /// Whether nothing in Helm's `output` but tests can be random.
    pub fn is_only_in_tests(&self, output: &[u8]) -> bool {
        let mut random = output::documents(output)
            .filter(|(path, _)| self.templates.iter().any(|it| path.ends_with(it)));
        self.is_confined() && random.all(|(_, text)| is_test(&String::from_utf8_lossy(text)))
    }

    fn is_confined(&self) -> bool {
        !(self.is_anywhere || self.calls_tpl && (self.is_in_other_file || self.makes_templates))
    }
}

fn is_test(document: &str) -> bool {
    let bare = |line: &str| line.replace(['"', '\'', ' '], "");
    let mut lines = document.lines().filter(|line| line.contains("helm.sh/hook"));
    lines.any(|line| matches!(&*bare(line), "helm.sh/hook:test" | "helm.sh/hook:test-success"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(files: &[(&str, &str)]) -> Randomness {
        let mut found = Randomness::default();
        for (path, text) in files {
            found.scan(path, text);
        }
        found
    }

    #[test]
    fn only_a_chart_that_can_run_no_random_function_has_none() {
        const TPL: &str = "{{ tpl .Values.text . }}";
        for (template, other, is_absent) in [
            ("{{ .Values.values.now | quote }} date {{/* now */}}", "", true),
            ("{{ keys .Values.map }}", "Use randAlphaNum for that", true),
            (TPL, "text: '{{ .Release.Name }}'", true),
            ("{{randInt 1 9}}", "", false),
            ("{{- (now).Unix }}", "", false),
            ("{{ now.UnixNano }}", "", false),
            ("{{ .Values.map | values }}", "", false),
            (TPL, "text: '{{ uuidv4 }}'", false),
            (TPL, "text: '{{ keys .Values.map }}'", false),
            (r#"{{ tpl (printf "{{ %s%s 8 }}" "rand" "Alpha") . }}"#, "", false),
            (r#"{{ tpl (lookup "v1" "ConfigMap" "a" "b").data.text . }}"#, "", false),
        ] {
            let found = of(&[("charts/db/templates/a.yaml", template), ("values.yaml", other)]);
            assert_eq!(found.is_absent(), is_absent, "{template} with {other}");
        }
    }

    #[test]
    fn a_random_name_needs_no_second_run_only_if_it_is_that_of_a_test() {
        let output = |hook| {
            format!(
                "---\n# Source: app/templates/tests/a.yaml\nmetadata:\n  annotations:\n    \"helm.sh/hook\": {hook}\n"
            )
        };
        let name = of(&[("templates/tests/a.yaml", "name: a-{{ randAlphaNum 5 }}")]);
        assert!(!name.is_absent() && name.is_only_in_tests(output("test").as_bytes()));
        assert!(!name.is_only_in_tests(output("test,post-install").as_bytes()));
        let shared = of(&[("templates/tests/a.yaml", r#"{{ set .Values "a" (randAlphaNum 5) }}"#)]);
        assert!(!shared.is_only_in_tests(output("test").as_bytes()));
    }
}
