//! Label selectors, in the syntax of `kubectl -l`.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"[\w./-]+";
    let value = r"[^\s,()=!]*";
    let pattern = format!(
        r"^\s*(?:!\s*(?<absent>{key})|(?<key>{key})(?:\s*(?<sign>==|=|!=)\s*(?<value>{value})|\s+(?<set>in|notin)\s*\((?<values>[^()]*)\))?)\s*(?:,|$)"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// A parsed selector, such as `tier=web,env in (a,b),!canary`. The default selects everything.
#[derive(Debug, Clone, Default)]
pub struct LabelSelector(Vec<Term>);

#[derive(Debug, Clone)]
struct Term {
    key: String,
    /// `None` matches any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl FromStr for LabelSelector {
    type Err = &'static str;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let mut terms = Vec::new();
        while !text.trim().is_empty() {
            let found = TERM
                .captures(text)
                .ok_or("is not a valid label selector, such as a=b,c in (d,e),!f")?;
            let part = |name| found.name(name).map(|part| part.as_str());
            let values = part("value").or(part("values"));
            terms.push(Term {
                key: part("key").or(part("absent")).unwrap_or_default().into(),
                values: values
                    .map(|list| list.split(',').map(|value| value.trim().into()).collect()),
                is_negated: part("absent").is_some()
                    || matches!(part("sign").or(part("set")), Some("!=" | "notin")),
            });
            text = &text[found[0].len()..];
        }
        Ok(Self(terms))
    }
}

impl LabelSelector {
    /// Whether `labels`, a mapping or null, satisfies every term.
    pub fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Term { key, values, is_negated }| {
            let is_listed = |own| values.as_ref().is_none_or(|all| all.iter().any(|it| it == own));
            labels[key].as_str().is_some_and(is_listed) != *is_negated
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_of_kubectl() {
        let labels = serde_json::json!({"app.kubernetes.io/name": "web", "tier": "", "in": "x"});
        let matches = |text: &str| text.parse::<LabelSelector>().map(|it| it.matches(&labels));
        for text in [
            "",
            "tier",
            "tier=",
            "!env",
            "env!=a",
            "in in (x, y),app.kubernetes.io/name == web",
            "env notin (a)",
        ] {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in ["env", "!tier", "tier=a", "in notin (x)", "tier,in!=x", "env in ()"] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in ["a b", "a in x", "=b", "a=(b)", "a,,b", "!a=b"] {
            assert!(matches(text).is_err(), "{text}");
        }
    }
}
