//! The calls whose stream a client may take up again with `Last-Event-ID`, and get its page there.

use std::collections::VecDeque;
use std::sync::Arc;

use http::Method;
use parking_lot::Mutex;

use super::rpc::{Rpc, SESSION_HEADER};
use crate::engine::call::Call;
use crate::hash;

/// Event ids of unanswered calls; the oldest give way.
const MAX_IDS: usize = 4096;
/// A client resumes from one of the last that it was sent.
const MAX_IDS_A_CALL: usize = 16;
const MAX_CALL_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Resumptions(Mutex<VecDeque<(u64, Arc<Rpc>)>>);

impl Resumptions {
    /// Whether the call is small enough to be remembered.
    pub fn remember(&self, call: &Call, event_id: &[u8], rpc: &Arc<Rpc>) -> bool {
        let fits = rpc.text.len() <= MAX_CALL_BYTES;
        if fits {
            let mut known = self.0.lock();
            let mut own = known.iter().enumerate().rev().filter(|(_, (_, each))| Arc::ptr_eq(each, rpc));
            let outdated = own.nth(MAX_IDS_A_CALL - 1).map(|(at, _)| at).or((known.len() >= MAX_IDS).then_some(0));
            outdated.and_then(|at| known.remove(at));
            known.push_back((key(call, event_id), rpc.clone()));
        }
        fits
    }

    pub fn forget(&self, rpc: &Arc<Rpc>) {
        self.0.lock().retain(|(_, each)| !Arc::ptr_eq(each, rpc));
    }

    /// The call that this request takes up again.
    pub fn resumed_by(&self, call: &Call) -> Option<Arc<Rpc>> {
        let event_id = call.headers().get(const { http::HeaderName::from_static("last-event-id") })?;
        let key = (call.head.method == Method::GET).then(|| key(call, event_id.as_bytes()))?;
        self.0.lock().iter().rfind(|(each, _)| *each == key).map(|(_, rpc)| rpc.clone())
    }
}

/// An event's id is unique within the server's session.
fn key(call: &Call, event_id: &[u8]) -> u64 {
    let session = call.headers().get(SESSION_HEADER).map_or(&b""[..], |session| session.as_bytes());
    hash::then(hash::then(hash::pair(call.route.key, call.identity.owner.caller), session), event_id)
}
