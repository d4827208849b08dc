//! Reads a list to its end on a client's behalf, through the same exchange as any request.

use std::sync::Arc;

use http::Request;

use super::body::Body;
use super::call::Call;
use super::exchange::{Exchanged, Told};
use super::{Engine, Peer};
use crate::chain::State;

/// The request for the page after this one, if there is one and the proxy can make it.
pub(super) fn next_call<'a>(call: &Call<'a>, told: &Told) -> Option<Call<'a>> {
    call.following(told.step.as_ref().filter(|_| told.verdict.state == State::More)?)
}

impl Engine {
    /// Gives the last exchange. `on_page` sees each one that is part of the chain.
    pub async fn walk(
        self: &Arc<Self>,
        request: Request<Body>,
        peer: Peer,
        mut on_page: impl FnMut(&Told),
    ) -> Exchanged {
        let routing = self.routing();
        let (head, body) = request.into_parts();
        let mut call = match Call::address(self, &routing, head, peer, None) {
            Ok((call, _)) => call,
            Err(problem) => return problem.response().into(),
        };
        let mut streamed = match call.take_body(body).await {
            Ok(streamed) => streamed,
            Err(problem) => return problem.response().into(),
        };
        loop {
            let exchanged = self.exchange(&call, streamed.take()).await;
            exchanged.told.iter().for_each(&mut on_page);
            match exchanged.told.as_ref().and_then(|told| next_call(&call, told)) {
                Some(next) => call = next,
                None => return exchanged,
            }
        }
    }
}
