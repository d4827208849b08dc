//! A connector whose time limit covers the name lookup and the TLS handshake too.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use tower_service::Service;

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Timed<C>(pub C, pub Duration);

impl<C: Service<Uri, Error = Error, Future: Send + 'static>> Service<Uri> for Timed<C> {
    type Response = C::Response;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<C::Response, Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(self.1, self.0.call(uri));
        Box::pin(async { connecting.await.map_err(std::io::Error::from)? })
    }
}
