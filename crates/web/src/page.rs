//! A page, as a list of parts that are rendered and kept current one by one.

use std::sync::Arc;

use axum::http::StatusCode;
use freshet_ops::escape_unsafe;
use freshet_ops::trigger::Trigger;
use futures::future::BoxFuture;
use maud::{Markup, html};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::spawn_blocking;

use crate::app::App;

/// Each slow part may run Helm, and hold two rendered revisions.
static SLOW_TURNS: Semaphore = Semaphore::const_new(4);

/// The entries of the navigation bar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Components,
    Graph,
    Fleets,
}

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    pub tab: Tab,
    /// The class of `<main>`, by which the style sheet places the parts.
    pub layout: &'static str,
    pub parts: Vec<Part>,
    /// Where the script gets the live parts, if not from the page's own URL.
    pub stream: Option<String>,
}

pub struct Part {
    pub id: &'static str,
    pub body: Body,
}

pub enum Body {
    /// Rendered once. What a person reviews must not change while they read it.
    Fixed(BoxFuture<'static, Markup>),
    /// Rendered again whenever one of its triggers fires.
    Live(Render),
}

pub type Render = Box<dyn Fn(Arc<App>) -> BoxFuture<'static, Content> + Send + Sync>;

/// One rendering of a live part, and the triggers that tell when it is out of date.
pub type Content = (Markup, Vec<Trigger>);

impl Page {
    pub fn new(title: impl Into<String>, tab: Tab) -> Self {
        Self {
            status: StatusCode::OK,
            title: title.into(),
            tab,
            layout: "",
            parts: Vec::new(),
            stream: None,
        }
    }

    pub fn markup(mut self, id: &'static str, markup: Markup) -> Self {
        self.parts.push(Part { id, body: Body::Fixed(Box::pin(std::future::ready(markup))) });
        self
    }

    /// A fixed part that may keep the processor busy for seconds, as a diff does. It is rendered on a
    /// thread of its own, and is dropped if the browser goes away.
    pub fn slow(
        mut self,
        id: &'static str,
        render: impl AsyncFnOnce() -> Markup + Send + 'static,
    ) -> Self {
        let rendering = async move {
            let _turn = SLOW_TURNS.acquire().await;
            let (mut sender, receiver) = oneshot::channel();
            spawn_blocking(move || {
                Handle::current().block_on(async move {
                    tokio::select! {
                        biased;
                        () = sender.closed() => {}
                        markup = render() => drop(sender.send(markup)),
                    }
                });
            });
            receiver
                .await
                .unwrap_or_else(|_| html! { p.note.bad { "This part could not be drawn." } })
        };
        self.parts.push(Part { id, body: Body::Fixed(Box::pin(rendering)) });
        self
    }

    /// Each rendering gets a copy of `input`.
    pub fn live<I, F>(mut self, id: &'static str, input: I, render: fn(Arc<App>, I) -> F) -> Self
    where
        I: Clone + Send + Sync + 'static,
        F: Future<Output = Content> + Send + 'static,
    {
        let render: Render = Box::new(move |app| Box::pin(render(app, input.clone())));
        self.parts.push(Part { id, body: Body::Live(render) });
        self
    }
}

/// The HTML, with control characters made visible. One of them could make a diff read otherwise than it is.
pub fn to_html(markup: Markup) -> String {
    escape_unsafe(&markup.into_string(), &['\n', '\t'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_in_its_order() {
        let shown = to_html(html! { pre { "<b>\u{202e}a\r\n\tb" } });
        assert_eq!(shown, "<pre>&lt;b&gt;\\u{202e}a\\r\n\tb</pre>");
    }
}
