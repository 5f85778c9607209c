//! Tells a person who reads a diff or a plan that its Component has changed since.
//!
//! Such a page takes its event stream from here, because its own URL would give the present state.

use std::sync::Arc;

use axum::extract::Query;
use axum::response::Response;
use freshet_ops::{ComponentName, SessionError};
use maud::html;
use serde::{Deserialize, Serialize};

use crate::app::App;
use crate::links::{self, Subject};
use crate::page::{Content, Page, Tab};
use crate::visit::Visit;

#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    /// The fingerprint that the Component had.
    seen: String,
}

pub async fn page(visit: Visit, Subject(name): Subject, Query(seen): Query<Seen>) -> Response {
    visit.show(watch(Page::new("Changes", Tab::Components), &name, seen.seen))
}

/// Adds a part that is empty for as long as the fingerprint is `seen`.
pub fn watch(page: Page, name: &ComponentName, seen: String) -> Page {
    let seen = Seen { seen };
    let stream = Some(links::below(name, "changes", &seen));
    Page { stream, ..page }.live("stale", (name.clone(), seen), notice)
}

async fn notice(app: Arc<App>, (name, Seen { seen }): (ComponentName, Seen)) -> Content {
    let has_changed = match app.overview.find(&name).await {
        Ok(now) => now.fingerprint != seen,
        Err(error) => matches!(error, SessionError::NotFound(_) | SessionError::NoSet(_)),
    };
    let markup = html! {
        @if has_changed {
            p.banner role="alert" {
                strong { "Out of date. " }
                "The revision or the spec has changed since this page was drawn. "
                a href="" { "Draw it again" } "."
            }
        }
    };
    (markup, vec![app.overview.on_change_of(&name)])
}
