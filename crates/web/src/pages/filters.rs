//! The form for searching and filtering. Its fields are the query of the page's URL.

use std::collections::BTreeSet;
use std::sync::Arc;

use freshet_ops::overview::{Filter, IN_CLUSTER, State, Summary};
use maud::{Markup, html};

/// `all` gives the choices. `path` is the page that the form is on.
pub fn form(path: &str, filter: &Filter, all: &[Arc<Summary>]) -> Markup {
    let namespaces: BTreeSet<_> = all.iter().map(|it| &*it.name.namespace).collect();
    let clusters: BTreeSet<_> = all.iter().filter_map(|it| it.cluster.as_deref()).collect();
    let clusters =
        [IN_CLUSTER].into_iter().chain(clusters.into_iter().filter(|it| *it != IN_CLUSTER));
    let states = State::ALL.map(|state| state.word().to_lowercase());
    html! {
        form #filters role="search" action=(path) {
            label.wide { "Search" input type="search" name="q" value=(filter.q) placeholder="Name, source, version or cause" aria-keyshortcuts="/"; }
            (choice("Namespace", "namespace", &filter.namespace, namespaces.into_iter().collect()))
            label { "Label" input type="text" name="label" value=(filter.label) placeholder="team=shop" spellcheck="false"; }
            (choice("Cluster", "cluster", &filter.cluster, clusters.collect()))
            (choice("State", "state", &filter.state.to_lowercase(), states.iter().map(String::as_str).collect()))
            button { "Filter" }
        }
    }
}

fn choice<'a>(label: &str, name: &str, chosen: &'a str, mut values: Vec<&'a str>) -> Markup {
    if !chosen.is_empty() && !values.contains(&chosen) {
        values.push(chosen);
    }
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "all" }
                @for value in values {
                    option id={ (name) "-" (value) } value=(value) selected[value == chosen] { (value) }
                }
            }
        }
    }
}
