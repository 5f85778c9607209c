//! Turns the API server's RBAC refusals into advice on which role to bind.

use std::collections::BTreeSet;

use crate::text::list;

/// The verbs that applying and pruning need.
pub const TO_DELIVER: &str = "get, create, patch and delete";

/// The verb that the refused read in `text` needs.
pub fn to_read(text: &str) -> &'static str {
    if text.contains("\" cannot list ") { "list" } else { "get" }
}

/// Each ServiceAccount in `text`, with the resource that it was refused.
fn refusals(text: &str) -> impl Iterator<Item = (&str, String)> {
    text.split("User \"").skip(1).filter_map(|rest| {
        let (account, rest) = rest
            .split_once("\" cannot ")
            .filter(|it| it.0.starts_with("system:serviceaccount:"))?;
        let (resource, rest) =
            rest.split_once(" resource \"")?.1.split_once("\" in API group \"")?;
        let (group, rest) = rest.split_once('"')?;
        let namespace =
            rest.strip_prefix(" in the namespace \"").and_then(|rest| rest.split_once('"'));
        let scope = namespace.map_or("across the cluster".into(), |(name, _)| format!("in {name}"));
        Some((account, format!("{} {scope}", format!("{resource}.{group}").trim_end_matches('.'))))
    })
}

pub fn is_refusal(text: &str) -> bool {
    refusals(text).next().is_some()
}

/// One sentence for all refusals in `texts`. `verbs` are those that the work needs.
pub fn advice<'a>(texts: impl Iterator<Item = &'a str>, verbs: &str) -> Option<String> {
    let (accounts, lacking): (Vec<_>, BTreeSet<_>) = texts.flat_map(refusals).unzip();
    Some(format!(
        "{} lacks permissions: bind it to a role with {verbs} on {}, \
         or name another ServiceAccount in spec.serviceAccountName",
        accounts.first()?,
        list(lacking.iter())
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_refusals_are_one_sentence() {
        let local = r#"a: configmaps "a" is forbidden: User "system:serviceaccount:t:x" cannot patch resource "configmaps" in API group "" in the namespace "t""#;
        let wide = r#"User "system:serviceaccount:t:x" cannot get resource "clusterroles" in API group "rbac.authorization.k8s.io" at the cluster scope"#;
        assert_eq!(
            advice([local, wide, local].into_iter(), "get").unwrap(),
            "system:serviceaccount:t:x lacks permissions: bind it to a role with get on \
             clusterroles.rbac.authorization.k8s.io across the cluster; configmaps in t, or name another ServiceAccount in spec.serviceAccountName"
        );
        assert!(!is_refusal("admission webhook denied the request: User \"me\" cannot "));
    }
}
