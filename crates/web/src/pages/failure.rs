//! The page for a request that has no answer.

use std::error::Error;

use axum::http::StatusCode;
use freshet_service::with_causes;
use maud::html;

use crate::page::{Page, Tab};
use crate::widgets::sentence;

pub fn page(status: StatusCode, title: &str, error: &(dyn Error + 'static)) -> Page {
    with_words(status, title, &with_causes(error))
}

pub fn not_found() -> Page {
    with_words(StatusCode::NOT_FOUND, "Not found", "there is no page at this address")
}

fn with_words(status: StatusCode, title: &str, why: &str) -> Page {
    let markup = html! { h1 { (title) } p.note.bad role="alert" { (sentence(why)) } };
    Page { status, ..Page::new(title, Tab::Components) }.markup("failure", markup)
}
