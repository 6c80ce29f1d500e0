//! HTTP: the guards, the assets, and a thread for each screen.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use axum::extract::{Form, FromRequest, Query, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::address::Address;
use super::screens::{self, Served};
use super::visit::{Fields, PageVisit, Shared};
use crate::home::Home;
use crate::{daemon, platform};

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // With none at all a browser would send its forms with no origin.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
];
const ASSETS: [(&str, &str, &str); 4] = [
    ("drafts.js", "text/javascript; charset=utf-8", include_str!("drafts.js")),
    ("style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("live.js", "text/javascript; charset=utf-8", include_str!("live.js")),
    ("icon.svg", "image/svg+xml", include_str!("icon.svg")),
];
const STRANGER: (StatusCode, &str) = (StatusCode::FORBIDDEN, "Open the whole address that `brain ui` has printed.");

pub struct Options {
    pub opens_browser: bool,
    pub keeps_address: bool,
}

/// Serves until a signal. `announce` is told the address.
pub fn serve(home: &Home, options: Options, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let shared = Arc::new(Shared::new(home)?);
    let (address, listener) = Address::bind(home, options.keeps_address)?;
    listener.set_nonblocking(true)?;
    let (runtime, is_over) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build()?, AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| daemon::stand_in(home, || is_over.load(Ordering::Relaxed)));
        let served = runtime.block_on(async {
            let (listener, termination) = (tokio::net::TcpListener::from_std(listener)?, daemon::termination()?);
            announce(&address.url())?;
            if options.opens_browser && let Err(error) = platform::open_in_browser(&address.one_time_url()) {
                eprintln!("No browser was started ({error}); open the address yourself.");
            }
            let app = axum::Router::new().fallback(guarded).with_state((Arc::new(address), shared));
            tokio::select! { served = axum::serve(listener, app).into_future() => Ok(served?), () = termination => Ok(()) }
        });
        is_over.store(true, Ordering::Relaxed);
        served
    })
}

async fn guarded(State((address, shared)): State<(Arc<Address>, Arc<Shared>)>, request: Request) -> Response {
    let path = request.uri().path().trim_start_matches('/').to_owned();
    let mut response = match path.split_once('/') {
        _ if !address.is_own_request(request.headers()) => STRANGER.into_response(),
        Some((secret, name)) if address.has_secret(secret) => respond(shared, name.to_owned(), request).await,
        Some((ticket, "")) if address.redeem(ticket) => Redirect::to(&address.url()).into_response(),
        None if address.has_secret(&path) => Redirect::to(&address.url()).into_response(),
        _ => STRANGER.into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn respond(shared: Arc<Shared>, name: String, request: Request) -> Response {
    if let Some((_, kind, content)) = ASSETS.into_iter().find(|(asset, ..)| *asset == name) {
        return ([(header::CONTENT_TYPE, kind)], content).into_response();
    }
    let query = match Query::<Fields>::try_from_uri(request.uri()) {
        Ok(Query(query)) => query,
        Err(malformed) => return malformed.into_response(),
    };
    let form = match *request.method() {
        Method::GET | Method::HEAD => None,
        Method::POST => match Form::<Fields>::from_request(request, &()).await {
            Ok(Form(form)) => Some(form),
            Err(malformed) => return malformed.into_response(),
        },
        _ => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
    };
    // Not on the runtime's own pool: `Client` starts a runtime, which tokio forbids inside another.
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(screens::answer(&PageVisit { shared, name, query, form })));
    match receiver.await {
        Ok(Served::Page(status, page)) => (status, Html(page.into_string())).into_response(),
        Ok(Served::Stamp(stamp)) => stamp.into_response(),
        Ok(Served::Picture(kind, bytes)) => ([(header::CONTENT_TYPE, kind)], bytes).into_response(),
        Ok(Served::Nothing) => StatusCode::NO_CONTENT.into_response(),
        Ok(Served::Done(next)) => Redirect::to(&next).into_response(),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "brain met an internal error").into_response(),
    }
}
