//! Sends a page: as an HTML document, or as the event stream that keeps that document current.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body as ResponseBody;
use axum::extract::{FromRequestParts, Query};
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{Html, IntoResponse, Response, Sse};
use freshet_ops::trigger::TriggerSet;
use futures::{Stream, StreamExt, stream};
use jiff::Timestamp;
use maud::html;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

use crate::app::App;
use crate::page::{Body, Page, Part, Render, to_html};
use crate::{frame, widgets};

/// The script starts when the document is complete. So a slow live part is left to the event stream.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between two renderings of a part. A slow part rests as long as it took.
const MIN_REST: Duration = Duration::from_millis(150);
const MAX_REST: Duration = Duration::from_secs(5);
/// The script takes a longer silence for a lost connection.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// One request for a page.
pub struct Visit {
    pub app: Arc<App>,
    wants_stream: bool,
    outcome: Option<u64>,
}

#[derive(Deserialize)]
struct OutcomeQuery {
    done: u64,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        Ok(Self {
            app: app.clone(),
            wants_stream: request.headers.get(ACCEPT).is_some_and(|it| it == "text/event-stream"),
            outcome: Query::<OutcomeQuery>::try_from_uri(&request.uri).ok().map(|it| it.done),
        })
    }
}

impl Visit {
    pub fn show(self, page: Page) -> Response {
        let mut page = page.live("notices", (), frame::notices);
        page.parts.rotate_right(1);
        if self.wants_stream { self.event_stream(page) } else { self.document(page) }
    }

    /// The parts are rendered together, and each is sent as soon as those before it are.
    fn document(self, mut page: Page) -> Response {
        if let Some(sentence) = self.outcome.and_then(|id| self.app.take_outcome(id)) {
            page = page.markup("outcome", html! { p.note.good role="status" { (sentence) " " span.faint { (widgets::time(Timestamp::now())) } } });
            page.parts.rotate_right(1);
        }
        let (opening, closing) = frame::around_parts(&self.app, &page);
        let count = page.parts.len();
        let parts =
            stream::iter(page.parts).map(move |part| first_rendering(self.app.clone(), part));
        let chunks =
            stream::iter([opening]).chain(parts.buffered(count)).chain(stream::iter([closing]));
        (page.status, Html(ResponseBody::from_stream(chunks.map(Ok::<_, Infallible>))))
            .into_response()
    }

    fn event_stream(self, page: Page) -> Response {
        let parts = page.parts.into_iter().filter_map(|Part { id, body }| match body {
            Body::Live(render) => Some(renderings(self.app.clone(), id, render).boxed()),
            Body::Fixed(_) => None,
        });
        let events = stream::select_all(parts).map(Ok::<_, Infallible>);
        let heartbeat =
            KeepAlive::new().interval(HEARTBEAT).event(Event::default().event("alive").data("yes"));
        Sse::new(events).keep_alive(heartbeat).into_response()
    }
}

async fn first_rendering(app: Arc<App>, Part { id, body }: Part) -> String {
    let markup = match body {
        Body::Fixed(render) => render.await,
        Body::Live(render) => timeout(DOCUMENT_TIMEOUT, render(app)).await.map_or_else(
            |_| html! { p.note { "The cluster has not answered yet." } },
            |(markup, _)| markup,
        ),
    };
    to_html(html! { div id=(id) { (markup) } })
}

/// An event for each rendering that differs from the one before. Nothing is rendered ahead of a slow reader.
fn renderings(app: Arc<App>, id: &'static str, render: Render) -> impl Stream<Item = Event> {
    let state = (app, render, TriggerSet::default(), None::<String>, Duration::ZERO);
    stream::unfold(state, move |(app, render, mut triggers, sent, mut rest)| async move {
        loop {
            if sent.is_some() {
                sleep(rest).await;
                triggers.fired().await;
            }
            let began = Instant::now();
            let (markup, wanted) = render(app.clone()).await;
            triggers.replace(wanted);
            rest = began.elapsed().clamp(MIN_REST, MAX_REST);
            let html = to_html(html! { div id=(id) { (markup) } });
            if sent.as_ref() != Some(&html) {
                return Some((
                    Event::default().data(&html),
                    (app, render, triggers, Some(html), rest),
                ));
            }
        }
    })
}
