//! Carries the placeholders of an ApplicationSet's template through the conversion of an Application.
//!
//! Each placeholder becomes a *mark*: a word that is valid in a name, a path and plain YAML. In the
//! converted Component, each mark becomes a placeholder of a ComponentSet.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::for_each::{ForEach, GeneratorKind};
use crate::repository::with_strings;

const MARK: &str = "zfreshet";

static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{(.*?)\}\}"));
/// `.a.b`, `index .a "b"` or `index .a 1`, each with or without `normalize`.
static GO_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(normalize +)?(?:\$?\.([\w.]+)|index +\$?\.([\w.]*) +(?:"([^"]+)"|(\d+)))( *\| *normalize)?$"#,
    )
});
static FIELD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z_][A-Za-z0-9_./-]*$"));
/// What a ComponentSet would take for a placeholder, or for an escape.
static BRACES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\\)\{\{|\{\{( *[A-Za-z_][A-Za-z0-9_./-]* *\}\})"));
/// A mark, alone or as [`as_url`] writes it.
static MARKED: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"https://{MARK}(\d+)z\.invalid/|{MARK}(\d+)z")));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub struct Marks<'a> {
    for_each: &'a ForEach<'a>,
    /// The parameters of each Application.
    parameters: &'a [&'a Value],
    is_go: bool,
    /// The entry's field for each mark, or else the action that no field stands for.
    fields: Vec<Result<String, String>>,
}

impl<'a> Marks<'a> {
    pub fn new(for_each: &'a ForEach<'a>, parameters: &'a [&'a Value], is_go: bool) -> Self {
        Self { for_each, parameters, is_go, fields: Vec::new() }
    }

    /// `template` with a mark for each placeholder.
    pub fn mark(&mut self, template: &Value) -> Value {
        with_strings(template, &mut |text| self.mark_text(text, true))
    }

    fn mark_text(&mut self, text: &str, has_values: bool) -> String {
        let mark = |found: &Captures<'_>| {
            let action = found[1].trim();
            let parameter = if self.is_go { go_parameter(action) } else { Some(action.into()) };
            // The values of a generator are templates themselves.
            let key = parameter.as_ref().and_then(|it| it.strip_prefix("values."));
            let value = key.and_then(|key| self.for_each.settings["values"][key].as_str());
            if let Some(value) = value.filter(|_| has_values) {
                return self.mark_text(value, false);
            }
            let field = parameter.as_ref().filter(|_| !action.is_empty());
            let field = field.and_then(|it| self.for_each.field_for(it, self.parameters));
            let field = match field {
                Some(field) if FIELD.is_match(&field) => Ok(field),
                // Argo CD leaves an unknown name as it is.
                None if !self.is_go && !self.is_parameter(action) => return found[0].to_owned(),
                _ => Err(found[0].to_owned()),
            };
            let known = self.fields.iter().position(|it| *it == field);
            let number = known.unwrap_or(self.fields.len());
            self.fields.extend(known.is_none().then_some(field));
            format!("{MARK}{number}z")
        };
        ACTION.replace_all(text, mark).into()
    }

    /// Whether Argo CD has a parameter of this name, for which a set has no field.
    fn is_parameter(&self, name: &str) -> bool {
        self.for_each.kind == GeneratorKind::Clusters && name == "project"
    }

    /// The first action that a set cannot express, and that reaches `converted`.
    pub fn unsupported(&self, converted: &Value) -> Option<&str> {
        let text = converted.to_string();
        let is_control = |action: &str| {
            let word = action.trim_matches(['{', '}', '-', ' ']).split(' ').next();
            matches!(word, Some("if" | "range" | "with"))
        };
        let mut all = self.fields.iter().enumerate();
        all.find_map(|(number, field)| {
            let action = field.as_ref().err()?;
            (is_control(action) || text.contains(&format!("{MARK}{number}z"))).then_some(&**action)
        })
    }

    /// Any action that a set cannot express.
    pub fn any_unsupported(&self) -> Option<&str> {
        self.fields.iter().find_map(|field| field.as_ref().err()).map(String::as_str)
    }

    /// The field of the entry, if `text` is one mark and nothing else.
    pub fn field_of(&self, text: &str) -> Option<&str> {
        let number: usize = text.strip_prefix(MARK)?.strip_suffix('z')?.parse().ok()?;
        self.fields.get(number)?.as_deref().ok()
    }

    /// `converted` with a placeholder for each mark that has a field.
    pub fn unmark(&self, converted: &Value) -> Value {
        with_strings(converted, &mut |text| self.unmark_text(&escaped(text)))
    }

    pub fn unmark_text(&self, text: &str) -> String {
        let unmark = |found: &Captures<'_>| {
            let number =
                found.get(1).or(found.get(2)).and_then(|it| it.as_str().parse::<usize>().ok());
            match number.and_then(|number| self.fields.get(number)) {
                Some(Ok(field)) => format!("{{{{{field}}}}}"),
                _ => found[0].to_owned(),
            }
        };
        MARKED.replace_all(text, unmark).into()
    }
}

pub fn has_mark(text: &str) -> bool {
    MARKED.is_match(text)
}

/// Makes a URL of `text`, if a mark stands for its start.
pub fn as_url(text: &str) -> String {
    match MARKED.find(text).filter(|it| it.start() == 0 && text.starts_with(MARK)) {
        Some(mark) => format!("https://{}.invalid/{}", mark.as_str(), &text[mark.end()..]),
        None => text.into(),
    }
}

/// `text` as a template that gives it unchanged.
pub fn escaped(text: &str) -> String {
    BRACES.replace_all(text, r"${1}\{{${2}").into()
}

/// The name of the parameter that an action of Go prints, as the other style of template writes it.
fn go_parameter(action: &str) -> Option<String> {
    let found = GO_PARAMETER.captures(action)?;
    let parts = (2..=5).filter_map(|at| found.get(at)).map(|it| it.as_str());
    let name = parts.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(".");
    let is_normalized = found.get(1).or(found.get(6)).is_some();
    Some(if is_normalized { format!("{name}Normalized") } else { name })
}

#[cfg(test)]
mod tests {
    use freshet_sets::Entry;

    use super::*;

    #[test]
    fn only_an_action_that_prints_a_parameter_has_its_name() {
        for (action, name) in [
            (".path.basename", Some("path.basename")),
            (".path.basename | normalize", Some("path.basenameNormalized")),
            ("normalize .name", Some("nameNormalized")),
            ("index .path.segments 1", Some("path.segments.1")),
            (r#"index .metadata.labels "a.io/b""#, Some("metadata.labels.a.io/b")),
            (".name | upper", None),
            ("if .name", None),
        ] {
            assert_eq!(go_parameter(action).as_deref(), name, "{action}");
        }
    }

    #[test]
    fn escaped_text_comes_back_as_it_was() {
        for text in ["{{a}} {{ b.c }}", r"\{{a}}", "{{ .Values.a }}", "{{ end }}", "{{{a}}}"] {
            assert_eq!(Entry::default().fill_text(&escaped(text)).as_deref(), Ok(text));
        }
    }
}
