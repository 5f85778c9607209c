//! Which URL gives which page, behind the check of access.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::header::{CONTENT_TYPE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use maud::html;

use crate::access::{Access, Admission, SECURITY_HEADERS};
use crate::app::App;
use crate::pages::{action, component, diff, failure, fleet, graph, list, object, stale};
use crate::visit::Visit;
use crate::{frame, links};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/style.css", "text/css; charset=utf-8", include_str!("../assets/style.css")),
    ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub fn router(app: Arc<App>, access: Arc<Access>) -> Router {
    let of_both = Router::new()
        .route("/actions/{verb}", get(action::review).post(action::perform))
        .route("/changes", get(stale::page));
    let of_component = Router::new()
        .route("/", get(component::page))
        .route("/diff", get(diff::page))
        .route("/object", get(object::details))
        .route("/logs", get(object::logs));
    let of_set = Router::new().route("/", get(fleet::one));
    let mut router = Router::new()
        .route("/", get(list::page))
        .route("/graph", get(graph::page))
        .route("/sets", get(fleet::all))
        .route("/trace/{id}", get(trace))
        .merge(nested("/components", of_component.merge(of_both.clone())))
        .merge(nested("/sets", of_set.merge(of_both)))
        .fallback(async |visit: Visit| visit.show(failure::not_found()));
    for (path, media_type, text) in ASSETS {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], text)));
    }
    router.with_state(app).layer(middleware::from_fn_with_state(access, guard))
}

fn nested(section: &str, pages: Router<Arc<App>>) -> Router<Arc<App>> {
    Router::new().nest(&format!("{section}/{{namespace}}/{{name}}"), pages)
}

async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.judge(request.method(), request.uri(), request.headers()) {
        Admission::Serve => next.run(request).await,
        Admission::SignIn { cookie, location } => {
            ([(SET_COOKIE, cookie)], Redirect::to(&location)).into_response()
        }
        Admission::Unknown => {
            let text = html! {
                p { "Open the URL that " code { "freshet ui" } " printed. It has the token for this page." }
                // A browser holds the cookie back after a link from another site, and not after this one.
                p { "If you came here by that URL, " a href="" { "continue" } "." }
            };
            (StatusCode::UNAUTHORIZED, Html(frame::refusal(&text))).into_response()
        }
        Admission::Foreign => {
            let text = html! {
                p { "This request is for another host, or from another site. Open the URL that " code { "freshet ui" } " printed." }
                p { "If you forward the port, use the same number at both ends." }
            };
            (StatusCode::FORBIDDEN, Html(frame::refusal(&text))).into_response()
        }
    };
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Sends the browser on to the chart's Jaeger.
async fn trace(visit: Visit, Path(id): Path<String>, headers: HeaderMap) -> Response {
    let Some(path) = links::trace(None, &id) else { return visit.show(failure::not_found()) };
    // Under the other name of loopback, Jaeger does not get this page's cookie.
    let is_localhost = headers.get(HOST).is_some_and(|it| it.as_bytes().starts_with(b"localhost"));
    let (app, host) = (&visit.app, if is_localhost { "127.0.0.1" } else { "localhost" });
    match app.jaeger_forward.port(&app.session, &app.actor.cache).await {
        Ok(port) => Redirect::to(&format!("http://{host}:{port}{path}")).into_response(),
        Err(error) => {
            let advice = "To link to another Jaeger, start freshet ui with --jaeger-url.";
            let page = failure::page(StatusCode::BAD_GATEWAY, "The trace cannot be opened", &error);
            visit.show(page.markup("advice", html! { p { (advice) } }))
        }
    }
}
