//! Dependencies and promotions as a graph. What goes first is on the left.

mod layout;
mod model;

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::Query;
use axum::response::Response;
use freshet_ops::overview::{Filter, Relation};
use maud::{Markup, html};

use self::layout::{HEIGHT, Layout, Point, WIDTH};
use self::model::{Graph, Node};
use super::filters;
use crate::app::App;
use crate::page::{Content, Page, Tab};
use crate::visit::Visit;
use crate::widgets::{self, Tone, count};
use crate::{frame, links};

/// More nodes than this cannot be read, and take long to lay out.
const MAX_NODES: usize = 400;
const NAME_CHARS: usize = 25;
const DETAIL_CHARS: usize = 32;
/// A promotion is drawn a little lower, so that a dependency between the same nodes does not hide it.
const PROMOTION_OFFSET: usize = 8;

pub async fn page(visit: Visit, Query(filter): Query<Filter>) -> Response {
    visit.show(Page::new("Graph", Tab::Graph).live("graph", filter, part))
}

async fn part(app: Arc<App>, filter: Filter) -> Content {
    let all = app.overview.all();
    let markup = html! {
        h1 { "Dependencies and promotions" }
        (frame::scope_note(&app))
        (filters::form("/graph", &filter, &all))
        @match filter.matcher() {
            Ok(matches) => (graphs(&Graph::connected(&all, app.overview.scope(), matches), filter != Filter::default())),
            Err(error) => p.note.bad role="alert" { (error) },
        }
    };
    (markup, vec![app.overview.on_any_change()])
}

fn graphs(all: &[Graph<'_>], is_filtered: bool) -> Markup {
    let mut room = MAX_NODES;
    let (drawn, left_out): (Vec<_>, Vec<_>) = all
        .iter()
        .partition(|graph| room.checked_sub(graph.nodes.len()).map(|left| room = left).is_some());
    let left_out: usize = left_out.iter().map(|graph| graph.nodes.len()).sum();
    html! {
        @if all.is_empty() {
            section.card.prose {
                p { "No Component " @if is_filtered { "that matches these filters " } "depends on another, or follows another." }
                p { "A Component appears here if it has " code { "spec.dependsOn" } " or " code { "spec.revision.follow" } ", or is named there." }
            }
        } @else {
            p #legend .line.faint {
                span { (legend_line("")) " must be ready before" }
                span { (legend_line("promotion")) " promotes its revisions to" }
            }
        }
        @if left_out > 0 {
            (widgets::note(&format!("{} left out, because the graph is too large. Narrow it with the filters.", count(left_out, "more node"))))
        }
        @for graph in drawn { (figure(graph)) }
    }
}

fn legend_line(class: &str) -> Markup {
    html! { svg width="44" height="12" aria-hidden="true" { (edge(class, &[Point { x: 0, y: 6 }, Point { x: 42, y: 6 }], 0)) } }
}

fn figure(graph: &Graph<'_>) -> Markup {
    let ends: Vec<_> = graph.edges.iter().map(|(from, to, _)| (*from, *to)).collect();
    let layout = Layout::of(graph.nodes.len(), &ends);
    html! {
        figure.card {
            @if let Some(layout) = &layout {
                div.scroll { (drawing(graph, layout)) }
            } @else {
                (widgets::note("This graph has too many edges to draw. Narrow it with the filters."))
            }
            details {
                summary { "As a list" }
                ul {
                    @for (from, to, relation) in &graph.edges {
                        li {
                            (graph.nodes[*to].title())
                            @match relation { Relation::Dependency => " depends on ", Relation::Promotion => " follows " }
                            (graph.nodes[*from].title())
                        }
                    }
                }
            }
        }
    }
}

fn drawing(graph: &Graph<'_>, layout: &Layout) -> Markup {
    html! {
        svg.graph width=(layout.width) height=(layout.height) role="group" aria-label="Graph" {
            @for ((_, _, relation), route) in graph.edges.iter().zip(&layout.routes) {
                @match relation {
                    Relation::Dependency => (edge("", route, 0)),
                    Relation::Promotion => (edge("promotion", route, PROMOTION_OFFSET)),
                }
            }
            @for (it, corner) in graph.nodes.iter().zip(&layout.corners) { (node(it, *corner)) }
        }
    }
}

/// A curve through `route`, with an arrow at its end.
fn edge(class: &str, route: &[Point], lower: usize) -> Markup {
    let [first, .., last] = route else { return html! {} };
    let mut curve = format!("M{} {}", first.x, first.y + lower);
    for (from, to) in route.iter().zip(&route[1..]) {
        let (middle, from_y, to_y) = (from.x.midpoint(to.x), from.y + lower, to.y + lower);
        let _ = write!(curve, "C{middle} {from_y} {middle} {to_y} {} {to_y}", to.x);
    }
    let back = if last.x > first.x { -8 } else { 8 };
    html! {
        g class={ "edge " (class) } {
            path d=(curve) {}
            path.arrow d={ "M" (last.x) " " (last.y + lower) "l" (back) " -4v8z" } {}
        }
    }
}

fn node(node: &Node<'_>, Point { x, y }: Point) -> Markup {
    let tone = node.summary.map_or(Tone::Unknown, |it| Tone::of(it.state));
    let what = match (node.summary, node.kind) {
        (Some(summary), _) if node.members > 0 => {
            format!("{}, {}", summary.state.word(), count(node.members, "member"))
        }
        (Some(summary), _) => summary.state.word().into(),
        (None, Some(kind)) => kind.into(),
        (None, None) if node.is_hidden => "No access".into(),
        (None, None) => "Not found".into(),
    };
    let shape = html! {
        title { (node.title()) @if let Some(summary) = node.summary { ": " (widgets::shorten(&summary.cause, 240)) } }
        rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
        text.sign x=(x + 17) y=(y + 23) aria-hidden="true" { @if node.kind.is_none() { (tone.sign()) } }
        text.name x=(x + 32) y=(y + 23) { (abridge(node.own_name(), NAME_CHARS)) }
        text.detail x=(x + 32) y=(y + 41) { (widgets::shorten(&format!("{what} · {}", node.name.namespace), DETAIL_CHARS)) }
    };
    html! {
        @match node.summary {
            Some(summary) => a id={ "node-" (summary.uid) } class=(tone.class()) href=(links::subject(node.name)) { (shape) },
            None => g.idle.outside { (shape) },
        }
    }
}

/// Long names often differ only at their ends.
fn abridge(name: &str, chars: usize) -> String {
    let all: Vec<_> = name.chars().collect();
    if all.len() <= chars {
        return name.into();
    }
    all[..chars / 2].iter().chain(&['…']).chain(&all[all.len() - chars / 2..]).collect()
}
