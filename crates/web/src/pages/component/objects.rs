//! A Component's objects as a tree: by namespace, and from each workload down to its pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use freshet_ops::inspect::{Forest, Inspection, Node};
use freshet_ops::tree::{ObjectHealth, TreeObject};
use freshet_ops::{ComponentName, with_commas};
use maud::{Markup, html};

use crate::app::App;
use crate::links;
use crate::page::Content;
use crate::widgets::{self, Tone};

/// More healthy objects of one kind, or under one owner, are folded.
const MAX_OPEN: usize = 8;

pub async fn part(app: Arc<App>, name: ComponentName) -> Content {
    let mut triggers = vec![app.overview.on_change_of(&name)];
    let Ok(summary) = app.overview.find(&name).await else { return (html! {}, triggers) };
    let body = match Inspection::open(&app.session, &name).await {
        Ok(inspection) => {
            let forest = Box::pin(inspection.forest(&mut triggers)).await;
            Tree { owner: &name, is_home: summary.cluster.is_none() }.forest(&forest)
        }
        Err(error) => {
            html! { h2 { "Objects" } (widgets::unreadable("The objects", &error, &mut triggers)) }
        }
    };
    (html! { section.card { (body) } }, triggers)
}

struct Tree<'a> {
    owner: &'a ComponentName,
    /// Whether the objects are in the cluster that this page is about.
    is_home: bool,
}

impl Tree<'_> {
    fn forest(&self, Forest { roots, hooks, gaps }: &Forest) -> Markup {
        let healthy = roots.iter().filter(|it| it.object.health == ObjectHealth::Healthy).count();
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for root in roots {
            let place = match &root.object.namespace {
                Some(namespace) => format!("Namespace {namespace}"),
                None if root.reference.is_none() => "Named after a secret value".into(),
                None => "Cluster-scoped".into(),
            };
            namespaces.entry(place).or_default().push(root);
        }
        // What is not healthy comes first, and then what has pods.
        let rank = |node: &&Node| (node.is_all_healthy(), node.children.is_empty());
        let mut namespaces = Vec::from_iter(namespaces);
        for (_, nodes) in &mut namespaces {
            nodes.sort_by_key(rank);
        }
        namespaces.sort_by_key(|(_, nodes)| nodes.first().map(rank));
        html! {
            h2 {
                "Objects "
                @if !roots.is_empty() { span.faint { (with_commas(&healthy)) " of " (with_commas(&roots.len())) " healthy" } }
            }
            @if roots.is_empty() && hooks.is_empty() { p.faint { "Freshet has written no object for this Component." } }
            @for gap in gaps { (widgets::note(&format!("Some pods or workloads may be left out: {gap}"))) }
            @if !hooks.is_empty() {
                div #hooks { h3 { "Hooks" } (self.list(&hooks.iter().collect::<Vec<_>>(), "hooks")) }
            }
            @for (place, nodes) in &namespaces {
                @let id = place.replace(' ', "-");
                div id=(id) { h3 { (place) } (self.list(nodes, &id)) }
            }
        }
    }

    /// `parent` makes the ids of the items unique.
    fn list(&self, nodes: &[&Node], parent: &str) -> Markup {
        let is_plain = |node: &Node| node.is_all_healthy() && node.children.is_empty();
        let runs = nodes.chunk_by(|one, other| {
            one.object.kind == other.object.kind && is_plain(one) && is_plain(other)
        });
        html! {
            ul.tree {
                @for run in runs {
                    @if run.len() > MAX_OPEN {
                        li id={ "all-" (parent) "/" (run[0].object.kind) } {
                            details {
                                summary {
                                    (widgets::sign(Tone::Good)) " " span.kind { (run[0].object.kind) } " "
                                    (with_commas(&run.len())) ", all healthy"
                                }
                                ul.tree { @for node in run { (self.item(node, parent)) } }
                            }
                        }
                    } @else {
                        @for node in run { (self.item(node, parent)) }
                    }
                }
            }
        }
    }

    fn item(&self, Node { object, reference, children }: &Node, parent: &str) -> Markup {
        let tone = match object.health {
            ObjectHealth::Healthy => Tone::Good,
            ObjectHealth::Progressing => Tone::Busy,
            ObjectHealth::Failed | ObjectHealth::Missing => Tone::Bad,
            _ => Tone::Unknown,
        };
        let id = format!("{parent}/{}.{}/{}", object.kind, object.group, object.name);
        let is_component =
            self.is_home && object.group == "freshet.dev" && object.kind == "Component";
        let href =
            reference.as_ref().map(|it| match it.namespace.clone().filter(|_| is_component) {
                Some(namespace) => {
                    links::subject(&ComponentName { namespace, name: it.name.clone() })
                }
                None => links::below(self.owner, "object", it),
            });
        html! {
            li id=[reference.as_ref().map(|_| &id)] {
                p.object {
                    (widgets::sign(tone))
                    span.what {
                        span.kind { (object.kind) } " "
                        @match href {
                            Some(href) => a href=(href) { (object.name) },
                            None => (object.name),
                        }
                        @if let Some(pod) = reference.as_ref().filter(|it| it.is_pod()) {
                            " " a.tag href=(links::below(self.owner, "logs", pod)) { "Logs" }
                        }
                    }
                    span class={ "verdict " (tone.class()) } { (object.health) }
                }
                @if !object.message.is_empty() && !is_explained_below(object, children) { p.message { (widgets::sentence(&object.message)) } }
                @if !children.is_empty() { (self.list(&children.iter().collect::<Vec<_>>(), &id)) }
            }
        }
    }
}

/// A workload's message often repeats that of its pod, and a `ReplicaSet` only counts its pods.
fn is_explained_below(object: &TreeObject, children: &[Node]) -> bool {
    children.iter().any(|child| {
        child.object.message == object.message
            || object.kind == "ReplicaSet" && !child.is_all_healthy()
            || is_explained_below(object, &child.children)
    })
}
