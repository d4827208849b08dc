//! The open connections to one upstream that can take another request.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::client::conn::http2;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

use super::body::Body;
use super::connector::{Line, Sender};

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_IDLE: usize = 1024;

/// Each connection with the time of its last use.
#[derive(Default)]
struct Idle {
    /// The one used last is used next, so that those left from a burst run out.
    http1: VecDeque<(Line, Instant)>,
    http2: Option<(http2::SendRequest<Body>, Instant)>,
}

/// Each worker has its own, since it runs the connections that it opened.
#[derive(Default)]
pub struct Pool(ThreadLocal<Arc<Mutex<Idle>>>);

impl Pool {
    pub fn take(&self) -> Option<Line> {
        let mut idle = self.0.get_or_default().lock();
        if let Some((shared, _)) = idle.http2.as_ref().filter(|(shared, _)| !shared.is_closed()) {
            return Some(Sender::Http2(shared.clone()).into());
        }
        let mut lines = std::iter::from_fn(|| idle.http1.pop_back()).map(|(line, _)| line);
        lines.find(|line| matches!(&line.sender, Sender::Http1(sender) if sender.is_ready()))
    }

    /// Lets other requests use a connection beside this one, if its protocol allows that.
    pub fn share(&self, line: &Line) {
        if let Sender::Http2(sender) = &line.sender
            && !sender.is_closed()
        {
            self.0.get_or_default().lock().http2 = Some((sender.clone(), Instant::now()));
        }
    }

    /// Takes a connection that has given a response's head. An HTTP/1 one is free after the body.
    pub fn give_back(&self, line: Line) {
        let idle = self.0.get_or_default();
        match line.sender {
            Sender::Http2(_) => self.share(&line),
            Sender::Http1(ref sender) if sender.is_ready() => idle.lock().add(line),
            Sender::Http1(mut sender) => {
                let idle = Arc::downgrade(idle);
                tokio::spawn(async move {
                    if let (Ok(()), Some(idle)) = (sender.ready().await, idle.upgrade()) {
                        idle.lock().add(Line { sender: Sender::Http1(sender), ..line });
                    }
                });
            }
        }
    }

    pub fn close_idle(&self) {
        for mut idle in self.0.iter().map(|idle| idle.lock()) {
            while idle.http1.pop_front_if(|(_, used)| used.elapsed() > IDLE_TIMEOUT).is_some() {}
            idle.http2.take_if(|(_, used)| used.elapsed() > IDLE_TIMEOUT);
        }
    }
}

impl Idle {
    fn add(&mut self, line: Line) {
        if self.http1.len() >= MAX_IDLE {
            self.http1.pop_front();
        }
        self.http1.push_back((line, Instant::now()));
    }
}
