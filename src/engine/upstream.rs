//! The connections to one upstream.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::{Extensions, Request, Response};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{HttpConnector, HttpInfo};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::rt::{TokioExecutor, TokioTimer};

use super::body::{Body, BodyError};
use super::connector::Timed;
use crate::config::{ConfigError, Route, tls};

const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const POOL_SIZE: usize = 1024;
const MAX_HEADER_BYTES: u32 = 400 * 1024;
const MAX_HEADERS: usize = 200;

type Pool = Client<Timed<HttpsConnector<HttpConnector>>, Body>;

pub struct Upstream {
    pool: Pool,
    /// For upgrades, and for a `Host` that differs from the address.
    http1_pool: Pool,
    /// One bit for each local port on which a response has come. The pool does not tell whether
    /// it reused a connection; this does.
    answered: Box<[AtomicU64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Unreachable,
    ConnectTimeout,
    Tls,
    /// A pooled connection had died.
    Stale,
    Broken,
    Timeout,
}

impl Upstream {
    pub fn new(route: &Route) -> Result<Self, ConfigError> {
        let tls = tls::for_upstream(route).map_err(|why| ConfigError(format!("route `{}`: {why}", route.name)))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(POOL_IDLE_TIMEOUT));
        let time = route.policy.settings.connect_timeout;
        tcp.set_connect_timeout(Some(time));
        let connector = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
        let mut pools = Client::builder(TokioExecutor::new());
        pools
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .pool_max_idle_per_host(POOL_SIZE);
        pools.http2_adaptive_window(true).http2_max_header_list_size(MAX_HEADER_BYTES).http1_max_headers(MAX_HEADERS);
        Ok(Self {
            pool: pools.build(Timed(connector().enable_http2().wrap_connector(tcp.clone()), time)),
            http1_pool: pools.build(Timed(connector().wrap_connector(tcp), time)),
            answered: (0..=u16::MAX / 64).map(|_| AtomicU64::new(0)).collect(),
        })
    }

    pub async fn send(&self, request: Request<Body>, needs_http1: bool) -> Result<Response<Incoming>, Failure> {
        let pool = if needs_http1 { &self.http1_pool } else { &self.pool };
        let response = pool.request(request).await.map_err(|error| self.failure(&error))?;
        if let Some((word, bit)) =
            self.port_bit(response.extensions()).filter(|(word, bit)| word.load(Ordering::Relaxed) & bit == 0)
        {
            word.fetch_or(bit, Ordering::Relaxed);
        }
        Ok(response)
    }

    fn failure(&self, error: &Error) -> Failure {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let kind = causes.filter_map(|cause| cause.downcast_ref::<std::io::Error>()).last().map(std::io::Error::kind);
        if error.is_connect() {
            return match kind {
                Some(std::io::ErrorKind::TimedOut) => Failure::ConnectTimeout,
                Some(std::io::ErrorKind::InvalidData | std::io::ErrorKind::Other) => Failure::Tls,
                _ => Failure::Unreachable,
            };
        }
        let mut connection = Extensions::new();
        error.connect_info().into_iter().for_each(|info| info.get_extras(&mut connection));
        let was_used =
            self.port_bit(&connection).is_some_and(|(word, bit)| word.fetch_and(!bit, Ordering::Relaxed) & bit != 0);
        if was_used { Failure::Stale } else { Failure::Broken }
    }

    fn port_bit(&self, connection: &Extensions) -> Option<(&AtomicU64, u64)> {
        let port = connection.get::<HttpInfo>()?.local_addr().port();
        Some((self.answered.get(usize::from(port / 64))?, 1 << (port % 64)))
    }
}

impl From<BodyError> for Failure {
    fn from(error: BodyError) -> Self {
        if matches!(error, BodyError::Stalled) { Self::Timeout } else { Self::Broken }
    }
}
