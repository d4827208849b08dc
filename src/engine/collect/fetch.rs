//! One page of a collect, asked for until it comes or time runs out.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use tokio::time::{Instant, sleep_until};

use super::Collector;
use crate::chain::{Flag, Join, Step};
use crate::engine::body::Body;
use crate::engine::call::Call;
use crate::engine::exchange::{Detour, Exchanged};
use crate::engine::problem::Problem;

pub const OUT_OF_TIME: &str = "the time for collecting ran out";

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// Attempts at one page for which the API names no time to wait.
const MAX_BLIND_ATTEMPTS: u32 = 6;
const MAX_REDIRECTS: u32 = 3;

impl Collector<'_> {
    /// A later page's redirects within the origin are followed, which changes `call`.
    pub(super) async fn fetch(&self, call: &mut Call<'_>, is_first: bool) -> Exchanged {
        let (mut blind_attempts, mut redirects) = (0, 0);
        loop {
            // An MCP client did not ask to collect, and is owed its first page however long that takes.
            let must_wait = is_first && call.mcp.is_some();
            let exchanged = tokio::select! { biased;
                exchanged = self.engine.exchange(call, None) => exchanged,
                () = sleep_until(self.deadline), if !must_wait => return Problem::CollectTimeout.response().into(),
            };
            if let Some(told) = exchanged
                .told
                .as_ref()
                .filter(|told| exchanged.haul.is_some() && !told.verdict.flags.has(Flag::StoreUnavailable))
            {
                let losses = &mut self.undelivered.lock().losses;
                if losses.iter().all(|loss| loss.join != Join::Chain(told.chain.id)) {
                    losses.push(told.chain.loss(crate::engine::now()));
                }
            }
            let (status, detour) = (exchanged.response.status(), exchanged.response.extensions().get::<Detour>());
            if let Some(next) = detour
                .filter(|_| !is_first && redirects < MAX_REDIRECTS)
                .and_then(|Detour(target)| call.following(&Step::Link(target.clone())))
            {
                (*call, redirects) = (next, redirects + 1);
                continue;
            }
            let is_passing = status == StatusCode::TOO_MANY_REQUESTS
                || status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED;
            // What is not yet known to be a list may be a write, which must be sent once.
            let may_repeat = !is_first || exchanged.told.is_some() || call.request().reads();
            let asked = retry_after(&exchanged.response).filter(|wait| !wait.is_zero());
            let backoff = FIRST_BACKOFF.mul_f64(f64::from(1 << blind_attempts) * (0.75 + fastrand::f64() / 2.0));
            blind_attempts += u32::from(asked.is_none());
            match Instant::now().checked_add(asked.unwrap_or(backoff)) {
                Some(at) if is_passing && may_repeat && at < self.deadline && blind_attempts < MAX_BLIND_ATTEMPTS => {
                    drop(exchanged);
                    sleep_until(at).await;
                }
                _ => return exchanged,
            }
        }
    }
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok())
}

pub fn broke_chain(exchanged: &Exchanged) -> bool {
    exchanged.told.as_ref().is_some_and(|told| told.error.is_some() && told.verdict.flags.has(Flag::MidChainError))
}

/// APIs reject a stale cursor as a bad request, as something gone, or with an error inside a 200.
pub fn cursor_expired(exchanged: &Exchanged) -> bool {
    let is_own = exchanged.response.extensions().get::<Problem>().is_some();
    broke_chain(exchanged)
        && !is_own
        && matches!(exchanged.response.status().as_u16(), 200 | 400 | 404 | 409 | 410 | 422)
}

pub fn what_went_wrong(response: &Response<Body>) -> String {
    match response.extensions().get::<Problem>() {
        Some(Problem::CollectTimeout) => OUT_OF_TIME.to_owned(),
        _ => crate::engine::exchange::error_of(response),
    }
}
