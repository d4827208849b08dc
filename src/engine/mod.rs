//! One request's way through the proxy, and what follows from it.

mod annotate;
mod body;
mod call;
mod decode;
mod exchange;
mod follow;
mod forward;
mod hold;
mod identity;
mod problem;
mod reading;
mod rewrite;
mod upstream;
mod walk;
mod witness;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::{Request, Response};

pub use self::body::Body;
use self::call::{Addressed, Call};
pub use self::exchange::{Exchanged, Told};
pub use self::problem::Problem;
use self::upstream::Upstream;
use crate::chain::{Closed, Counted, Millis, Recorded, Verdict};
use crate::config::{Config, ConfigError, Process, Route};
use crate::observe::Metrics;
use crate::store::{SessionKey, Store};

/// How late an idle chain may be closed.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);

pub struct Engine {
    routing: Arc<Routing>,
    store: Store,
    pub metrics: Metrics,
}

/// A configuration, ready to serve.
struct Routing {
    process: Process,
    routes: Vec<(Route, Upstream)>,
}

/// The connection that a request came on.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub remote: SocketAddr,
    pub local: SocketAddr,
}

impl Peer {
    pub fn direct(remote: SocketAddr, local: SocketAddr) -> Self {
        Self { remote, local }
    }
}

impl Engine {
    pub fn new(config: Config) -> Result<Arc<Self>, ConfigError> {
        let metrics = Metrics::new().map_err(|error| ConfigError(error.to_string()))?;
        let connect = |route: Route| {
            metrics.add_route(&route.name);
            Upstream::new(&route).map(|upstream| (route, upstream))
        };
        let routes = config.routes.into_iter().map(connect).collect::<Result<_, _>>()?;
        let store = Store::new(&config.process);
        Ok(Arc::new(Self { routing: Arc::new(Routing { process: config.process, routes }), store, metrics }))
    }

    pub async fn serve(self: &Arc<Self>, request: Request<Body>, peer: Peer) -> Response<Body> {
        let routing = &*self.routing;
        let (head, body) = request.into_parts();
        let (call, response) = match Call::address(routing, head, peer) {
            Ok(Addressed::Upstream(mut call)) => {
                let response = match call.take_body(body).await {
                    Ok(rest) => self.exchange(&call, rest).await.response,
                    Err(problem) => problem.response(),
                };
                (call, response)
            }
            Ok(Addressed::Refusal(call, stop, chain)) => {
                let response = self.refuse_link(&call, stop, chain).await;
                (call, response)
            }
            Err(problem) => {
                let response = problem.response();
                self.metrics.responded("", response.status());
                return response;
            }
        };
        self.metrics.responded(&call.route.name, response.status());
        response
    }

    /// Closes and counts idle chains, for as long as it is polled.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            while let Some(batch) = self.store.close_due(now()).await {
                batch.iter().for_each(|closed| self.count_closed(closed));
                tokio::task::yield_now().await;
            }
        }
    }

    /// Counts what a reading changed: a new chain, new flags, a finish.
    async fn count(&self, session: SessionKey, recorded: &Recorded, verdict: &Verdict) {
        let (chain, finished) = (&recorded.chain, verdict.state.is_finished());
        if recorded.began {
            self.metrics.opened(&chain.memo.labels.route);
        }
        let due = Counted { flags: verdict.flags, closed: finished, finished }.beyond(chain.tally.counted);
        if due != Counted::default() {
            let claimed = self.store.count(session, chain.id, due).await;
            self.metrics.flagged(&chain.memo.labels.route, claimed.flags);
            if claimed.closed {
                self.count_closed(&Closed { chain: chain.clone(), superseded: false });
            }
        }
    }

    fn count_closed(&self, closed: &Closed) {
        let verdict = closed.verdict();
        self.metrics.closed(closed, &verdict, closed.outcome(&verdict));
    }
}

fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Millis)
}
