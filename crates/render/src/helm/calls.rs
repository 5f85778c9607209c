//! Finds out whether a chart's templates call `lookup` or `now`.
//!
//! This is a search for words between `{{` and `}}`, and not a parser. It also looks into packaged
//! subcharts, within fixed limits.

use freshet_manifest::{Content, Limits, Tree};

const MAX_SUBCHARTS: usize = 100;
const MAX_SUBCHART_BYTES: usize = 16 << 20;
const MAX_SUBCHART_DEPTH: usize = 3;

/// The template functions that change how Freshet runs Helm.
#[derive(Default)]
pub struct TemplateCalls {
    pub lookup: bool,
    pub now: bool,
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
            if path.contains("templates/") {
                self.scan_template(&String::from_utf8_lossy(bytes));
            } else if depth < MAX_SUBCHART_DEPTH
                && self.opened_subcharts < MAX_SUBCHARTS
                && path.contains("charts/")
                && freshet_manifest::is_archive(bytes)
            {
                self.opened_subcharts += 1;
                let limits = Limits { unpacked_bytes: MAX_SUBCHART_BYTES, ..Limits::default() };
                if let Ok(Content::Tree(subchart)) = Content::from_blob(bytes.clone(), &limits) {
                    self.scan_chart(&subchart, "", depth + 1);
                }
            }
        }
    }

    fn scan_template(&mut self, text: &str) {
        let actions = text
            .split("{{")
            .skip(1)
            .filter_map(|rest| rest.split("}}").next())
            .filter(|action| !action.contains("/*"));
        for word in actions.flat_map(|action| action.split([' ', '\n', '(', ')', '|', '-'])) {
            self.lookup |= word == "lookup";
            self.now |= word == "now";
        }
    }
}
