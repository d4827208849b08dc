//! The admin port.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::engine::{Body, Engine};

pub fn answer(engine: &Engine, request: &Request<Body>, is_ready: bool) -> Response<Body> {
    match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => {
            let mut response = text(StatusCode::OK, engine.metrics.render());
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
            response
        }
        "/readyz" if !is_ready => text(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into()),
        "/healthz" | "/readyz" => text(StatusCode::OK, "ok\n".into()),
        _ => text(StatusCode::NOT_FOUND, "pagewarden's admin port serves /metrics, /healthz and /readyz\n".into()),
    }
}

fn text(status: StatusCode, text: String) -> Response<Body> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
