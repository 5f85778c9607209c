//! Flux and Argo CD let several old objects deliver one object, such as a Namespace. In Freshet, an
//! object has one owner. So all Components but one leave it out.

use std::collections::BTreeMap;

use super::ignoring_each;
use crate::conversion::{Conversion, append};
use crate::fields::text;
use crate::kind::needs_old_tool;

pub fn give_each_object_one_owner(conversions: &mut [Conversion]) {
    let mut owners = BTreeMap::new();
    for conversion in conversions.iter_mut().filter(|it| !it.is_suspended()) {
        // Of an Application's sources, the last one counts.
        for (part, applied) in conversion.applied.clone().into_iter().rev() {
            let component = &mut conversion.components[part];
            let (name, spec) =
                (text(&component["metadata"]["name"]).to_owned(), &component["spec"]);
            let cluster = spec["kubeConfig"].to_string();
            // Charts have rules of their own for a CRD that they share.
            let is_chart = spec["helmRelease"].is_object();
            let mut shared = BTreeMap::<String, Vec<_>>::new();
            for id in applied.iter().filter(|id| !(needs_old_tool(id) || is_chart && id.is_crd())) {
                let owner =
                    owners.entry((cluster.clone(), id.clone())).or_insert_with(|| name.clone());
                if *owner != name {
                    shared.entry(owner.clone()).or_default().push(id);
                }
            }
            for (owner, ids) in shared {
                append(&mut conversion.components[part], "patches", ignoring_each(&ids));
                let more = if ids.len() > 1 {
                    format!(" and {} more", ids.len() - 1)
                } else {
                    String::new()
                };
                let text =
                    format!("{name} leaves out {}{more}, which {owner} delivers too", ids[0]);
                conversion.note("spec", text);
            }
        }
    }
}
