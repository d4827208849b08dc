//! The listeners.

mod admin;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;

use crate::config::Process;
use crate::engine::{Body, Engine, Peer};

const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    clients: TcpListener,
    admin: Option<TcpListener>,
}

impl Server {
    pub async fn bind(process: &Process) -> io::Result<Self> {
        let clients = bind(process.listen, "--listen").await?;
        let admin = match process.admin {
            Some(address) => Some(bind(address, "--admin").await?),
            None => None,
        };
        Ok(Self { clients, admin })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.clients.local_addr()
    }

    pub fn admin_address(&self) -> io::Result<Option<SocketAddr>> {
        self.admin.as_ref().map(TcpListener::local_addr).transpose()
    }

    /// Serves until it is dropped.
    pub async fn run(self, engine: Arc<Engine>) {
        let (for_clients, for_admin) = (engine.clone(), engine.clone());
        let clients = accept(self.clients, move |request, peer| {
            let engine = for_clients.clone();
            async move { engine.serve(request, peer).await }
        });
        let admin = async {
            if let Some(listener) = self.admin {
                accept(listener, move |request, _| std::future::ready(admin::answer(&for_admin, &request))).await;
            }
        };
        tokio::join!(clients, admin, engine.sweep());
    }
}

async fn bind(address: SocketAddr, option: &str) -> io::Result<TcpListener> {
    let explain = |error: io::Error| {
        io::Error::new(
            error.kind(),
            format!("cannot listen on {address}: {error}; choose another address with {option}"),
        )
    };
    TcpListener::bind(address).await.map_err(explain)
}

/// Serves HTTP/1.1 and HTTP/2 on each connection.
pub async fn accept<F>(listener: TcpListener, answer: impl Fn(Request<Body>, Peer) -> F + Clone + Send + 'static)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    loop {
        let Ok((stream, remote)) = listener.accept().await else {
            // Out of descriptors, most likely; others will close.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let answer = answer.clone();
        tokio::spawn(async move {
            let peer = Peer { remote, local: stream.local_addr()? };
            stream.set_nodelay(true)?;
            tokio::time::timeout(FIRST_BYTE_TIMEOUT, stream.readable()).await??;
            let service = service_fn(move |request: Request<Incoming>| {
                let response = answer(request.map(|body| Body::arriving(body, None)), peer);
                async move { Ok::<_, Infallible>(response.await) }
            });
            let mut http = auto::Builder::new(TokioExecutor::new());
            http.http1().timer(TokioTimer::new());
            http.serve_connection_with_upgrades(TokioIo::new(stream), service).await
        });
    }
}
