//! The page of one Component.

mod activity;
mod history;
mod objects;
mod overview;

use axum::http::StatusCode;
use axum::response::Response;

use crate::links::Subject;
use crate::page::{Page, Tab};
use crate::visit::Visit;

pub async fn page(visit: Visit, Subject(name): Subject) -> Response {
    let mut page = Page { layout: "component", ..Page::new(name.to_string(), Tab::Components) };
    if visit.app.overview.find(&name).await.is_err() {
        page.status = StatusCode::NOT_FOUND;
    }
    visit.show(
        page.live("overview", name.clone(), overview::part)
            .live("objects", name.clone(), objects::part)
            .live("history", name.clone(), history::part)
            .live("activity", name, activity::part),
    )
}
