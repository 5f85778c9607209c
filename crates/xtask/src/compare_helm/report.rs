//! What was found for one chart, and how it is printed.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use super::kept::Kept;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Same,
    /// Both tools refuse a step, so the later steps were not compared.
    Refused,
    Different,
    /// The comparison itself failed.
    Error,
}

/// The result of comparing one step.
#[derive(Debug, Default)]
pub struct Findings {
    pub differences: Vec<String>,
    pub kept: BTreeSet<Kept>,
}

#[derive(Default)]
pub struct Report {
    pub chart: String,
    /// Each difference, with the steps that had it.
    differences: Vec<(String, Vec<String>)>,
    kept: BTreeSet<Kept>,
    pub refusals: Vec<String>,
    pub steps: usize,
    pub most_objects: usize,
    pub hooks: usize,
    pub error: Option<String>,
}

impl Report {
    pub fn new(chart: &str) -> Self {
        Self { chart: chart.into(), ..Self::default() }
    }

    pub fn add(&mut self, step: &str, findings: Findings) {
        self.kept.extend(findings.kept);
        for difference in findings.differences {
            match self.differences.iter_mut().find(|(known, _)| *known == difference) {
                Some((_, steps)) => steps.push(step.into()),
                None => self.differences.push((difference, vec![step.into()])),
            }
        }
    }

    pub fn verdict(&self) -> Verdict {
        if !self.differences.is_empty() {
            Verdict::Different
        } else if self.error.is_some() {
            Verdict::Error
        } else if !self.refusals.is_empty() {
            Verdict::Refused
        } else {
            Verdict::Same
        }
    }

    /// One line for the chart, with its name padded to `width`, and then the details.
    pub fn describe(&self, width: usize, time: Duration) -> String {
        let Self { chart, steps, most_objects, hooks, .. } = self;
        let verdict = match self.verdict() {
            Verdict::Same => "same",
            Verdict::Refused => "refused",
            Verdict::Different => "DIFFERENT",
            Verdict::Error => "ERROR",
        };
        let mut text = format!(
            "{verdict:9} {chart:width$}  {steps} steps, {most_objects} objects, {hooks} hooks, {} s",
            time.as_secs()
        );
        if !self.kept.is_empty() {
            let names: Vec<_> = self.kept.iter().map(|kept| kept.name()).collect();
            let _ = write!(text, "; on purpose: {}", names.join(", "));
        }
        let differences = self.differences.iter().map(|(difference, steps)| match &steps[..] {
            [first, _, ..] => format!("{first} (and {} more): {difference}", steps.len() - 1),
            _ => format!("{}: {difference}", steps.concat()),
        });
        for detail in differences.chain(self.refusals.clone()).chain(self.error.clone()) {
            let _ = write!(text, "\n    {}", detail.replace('\n', "\n        "));
        }
        text + "\n"
    }
}
