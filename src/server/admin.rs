//! The admin port.

use std::sync::Arc;

use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::engine::{Body, Engine, Peer, REPORT_PATH};

pub async fn answer(engine: Arc<Engine>, request: Request<Body>, peer: Peer, is_ready: bool) -> Response<Body> {
    let (head, _) = request.into_parts();
    match head.uri.path() {
        REPORT_PATH => match refusal(&engine, &head, peer) {
            Some(refusal) => refusal,
            None => engine.report_by_id(&head).await,
        },
        _ if !matches!(head.method, Method::GET | Method::HEAD) => {
            text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => {
            let mut response = text(StatusCode::OK, engine.observer.metrics.render());
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
            response
        }
        "/readyz" if !is_ready => text(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into()),
        "/healthz" | "/readyz" => text(StatusCode::OK, "ok\n".into()),
        _ => text(
            StatusCode::NOT_FOUND,
            format!("the admin port serves /metrics, /healthz, /readyz and {REPORT_PATH}\n"),
        ),
    }
}

/// All but health and metrics needs the token if one is set, and loopback if none is.
fn refusal(engine: &Engine, head: &Parts, peer: Peer) -> Option<Response<Body>> {
    let routing = engine.routing();
    let Some(token) = &routing.process.admin_token else {
        let is_local = peer.remote.ip().to_canonical().is_loopback()
            && routing.process.admin.is_some_and(|admin| admin.ip().is_loopback());
        return (!is_local).then(|| {
            text(StatusCode::FORBIDDEN, "off loopback this needs a token; start the proxy with --admin-token\n".into())
        });
    };
    let sent = head.headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    // Hashes of this type compare in constant time.
    if sent.is_some_and(|sent| blake3::hash(sent) == blake3::hash(token.0.as_bytes())) {
        return None;
    }
    let mut response = text(StatusCode::UNAUTHORIZED, "send the admin token as Authorization: Bearer TOKEN\n".into());
    response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    Some(response)
}

fn text(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
