//! What every page has around its parts: the head, the navigation, and the notices about the connection.

use std::sync::Arc;

use freshet_ops::overview::Problem;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::app::App;
use crate::page::{Content, Page, Tab, to_html};
use crate::widgets;

/// Text is escaped, so only the template can hold this.
const PARTS: &str = "<!--parts-->";
const MAX_NAMED_NAMESPACES: usize = 10;

/// The HTML before the parts, and the HTML after them.
pub fn around_parts(app: &App, page: &Page) -> (String, String) {
    let tabs = [
        (Tab::Components, "/", "Components"),
        (Tab::Graph, "/graph", "Graph"),
        (Tab::Fleets, "/sets", "Fleets"),
    ];
    let document = to_html(html! {
        (DOCTYPE)
        html lang="en" {
            (head(&page.title))
            body data-stream=[&page.stream] {
                a.skip href="#main" { "Skip to the content" }
                header.bar {
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Freshet" }
                    nav aria-label="Sections" {
                        @for (tab, href, label) in tabs {
                            a href=(href) aria-current=[(tab == page.tab).then_some("page")] { (label) }
                        }
                    }
                    span.server title="The API server" { (app.overview.server()) }
                    span #liveness { "Not live" }
                }
                p #offline .banner role="alert" hidden {}
                main #main class=(page.layout) { (PreEscaped(PARTS)) }
                footer {}
            }
        }
    });
    let (opening, closing) = document.split_once(PARTS).unwrap_or_default();
    (opening.into(), closing.into())
}

fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta name="color-scheme" content="light dark";
            title { (title) " · Freshet" }
            link rel="icon" href="/assets/icon.svg";
            link rel="stylesheet" href="/assets/style.css";
            script src="/assets/live.js" defer {}
        }
    }
}

/// For a visitor without the cookie, who gets no assets either.
pub fn refusal(text: &Markup) -> String {
    to_html(html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; meta name="color-scheme" content="light dark"; title { "Freshet" } }
            body { (text) }
        }
    })
}

pub async fn notices(app: Arc<App>, (): ()) -> Content {
    let markup = html! {
        @for problem in app.overview.problems() {
            p.banner role="alert" {
                @match problem {
                    Problem::Unreachable => {
                        strong { "Connection lost. " }
                        "The API server does not answer, or no longer accepts your login. "
                        "What this page shows may be out of date."
                    }
                    Problem::Loading => "Not every Component has been read yet.",
                    Problem::NotInstalled => "This cluster does not have Freshet's CRDs. Install Freshet, or check --context.",
                    Problem::ListFailed(why) => { "What this page shows may be out of date: " (why) }
                    Problem::WatchForbidden => "You may list Components and may not watch them, so a change can take ten seconds to show.",
                }
            }
        }
    };
    (markup, vec![app.overview.on_problems()])
}

/// Says what the user's rights leave out of a page that lists Components.
pub fn scope_note(app: &App) -> Markup {
    let scope = app.overview.scope();
    html! {
        @match scope.namespaces().as_deref() {
            None => {}
            Some([]) => (widgets::note(&format!(
                "You may not list Components in all namespaces, nor in {}. To try another namespace, \
                 start freshet ui with -n.",
                app.session.namespace()
            ))),
            Some(many) if many.len() > MAX_NAMED_NAMESPACES => (widgets::note(&format!(
                "You may list Components only in {} namespaces. The others are left out.", many.len()
            ))),
            Some(few) => (widgets::note(&format!(
                "You may not list Components in all namespaces. This page shows only those in {}.", few.join(", ")
            ))),
        }
        @if scope.lacks_sets { (widgets::note("You may not list ComponentSets, so they are left out.")) }
    }
}
