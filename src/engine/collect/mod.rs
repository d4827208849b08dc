//! Collect: the proxy reads a chain itself, and answers with all of its records at once.

mod basket;
mod fetch;

use std::sync::Arc;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response};
use parking_lot::Mutex;
use tokio::time::Instant;

pub use self::basket::{Basket, Haul};
use super::Engine;
use super::body::Body;
use super::call::Call;
use super::exchange::{Exchanged, Told};
use super::finish::Unheld;
use super::note::{MEMBER, Note};
use super::tracking::Undelivered;
use super::walk::next_call;
use crate::chain::{Flag, State, Step};
use crate::page::Token;

pub const PARAMETER: &str = "_collect";
const MAX_PASSES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collect {
    All,
    /// Until the page that reaches this many records.
    Records(u64),
    /// Until two readings agree.
    Reread,
}

impl Collect {
    pub fn parse(text: &str) -> Option<Self> {
        match &*text.trim().to_ascii_lowercase() {
            "all" => Some(Self::All),
            "reread" => Some(Self::Reread),
            number => number.parse().ok().filter(|records| *records > 0).map(Self::Records),
        }
    }
}

/// One reading of a list, as far as it got.
pub struct Pass {
    pub basket: Basket,
    pub told: Told,
    /// The answer to the client's own request.
    pub first: Response<Body>,
    /// It was asked to resume, and holds the list from its start.
    restarted: bool,
}

struct Collector<'a> {
    engine: &'a Arc<Engine>,
    collect: Collect,
    deadline: Instant,
    /// The chains have counted pages that the client has only when the collect answers.
    undelivered: Mutex<Undelivered<'a>>,
}

impl Engine {
    /// A first answer that is no readable page, and no failure of a chain, is given back as it is.
    pub(super) async fn collect(self: &Arc<Self>, call: &Call<'_>, collect: Collect) -> Result<Exchanged, Exchanged> {
        Ok(self.gather(call, collect).await?.answer(call, collect))
    }

    /// The records that `collect` answers with.
    pub(super) async fn gather(self: &Arc<Self>, call: &Call<'_>, collect: Collect) -> Result<Pass, Exchanged> {
        let deadline = Instant::now() + call.settings().collect_timeout;
        let collector = Collector {
            engine: self,
            collect,
            deadline,
            undelivered: Undelivered::new(self, call.identity.owner).into(),
        };
        let mut pass = collector.pass(call, 0).await?;
        if collect == Collect::Reread && pass.told.error.is_none() {
            pass = collector.reread(call, pass).await;
            if pass.told.error.is_some() {
                // Readings that disagree must not stand in the session's report as whole.
                let unconfirmed =
                    std::mem::replace(&mut *collector.undelivered.lock(), Undelivered::new(self, call.identity.owner));
                unconfirmed.record().await;
            }
        }
        collector.undelivered.lock().losses.clear();
        Ok(pass)
    }
}

impl Collector<'_> {
    /// `held` is the bytes that an earlier pass still takes.
    async fn pass(&self, first: &Call<'_>, held: u64) -> Result<Pass, Exchanged> {
        let mut call = first.clone();
        let mut exchanged = self.fetch(&mut call, true).await;
        // An MCP answer has no way to say that it replaces earlier pages.
        let mut may_restart = first.mcp.is_none();
        let restarted = self.restart(&mut may_restart, &mut call, &mut exchanged).await;
        let told = exchanged.told.clone().filter(|_| exchanged.haul.is_some() || fetch::broke_chain(&exchanged));
        let Some(told) = told else { return Err(exchanged) };

        let mut pass = Pass { basket: Basket::default(), told, first: exchanged.response, restarted };
        let Some(haul) = exchanged.haul else { return Ok(pass) };
        let mut has_room = pass.basket.add(haul, call.budget);
        while pass.told.verdict.state == State::More
            && !matches!(self.collect, Collect::Records(enough) if pass.basket.len() >= enough)
        {
            let next = match next_call(&call, &pass.told) {
                _ if call.is_signed() => Err("the request is signed, so the proxy cannot ask for the next page"),
                _ if !has_room || held + pass.basket.bytes() >= call.settings().max_collect_bytes.0 => {
                    Err("the records reached the proxy's limit on their size")
                }
                _ if Instant::now() >= self.deadline => Err(fetch::OUT_OF_TIME),
                Some(next) if pass.basket.last_was_empty() && next.fingerprint() == call.fingerprint() => {
                    Err("the API has no more records yet")
                }
                next => next.ok_or("nothing shows how to ask for the next page"),
            };
            call = match next {
                Ok(next) => next,
                Err(why) => return Ok(pass.interrupted(why)),
            };
            exchanged = self.fetch(&mut call, false).await;
            let mut start = first.clone();
            if self.restart(&mut may_restart, &mut start, &mut exchanged).await {
                // What came from the middle of the list would stand before its start.
                if start.fingerprint() != first.fingerprint() {
                    (pass.basket, pass.restarted) = (Basket::default(), true);
                }
                pass.basket.start_again();
                call = start;
            }
            match (exchanged.told, exchanged.haul) {
                (Some(told), Some(haul)) => (pass.told, has_room) = (told, pass.basket.add(haul, call.budget)),
                (Some(told), None) if !told.verdict.flags.has(Flag::Unreadable) => return Ok(pass.failed(told)),
                (Some(told), None) => return Ok(pass.interrupted(&told.error.unwrap_or_default())),
                (None, _) => return Ok(pass.interrupted(&fetch::what_went_wrong(&exchanged.response))),
            }
        }
        Ok(pass)
    }

    /// If the cursor expired, replaces `call` and `exchanged` with those of the list's first page.
    async fn restart(&self, may_restart: &mut bool, call: &mut Call<'_>, exchanged: &mut Exchanged) -> bool {
        if fetch::cursor_expired(exchanged)
            && !call.is_signed()
            && std::mem::take(may_restart)
            && let Some(mut start) = from_the_start(call)
        {
            let again = self.fetch(&mut start, true).await;
            if again.haul.is_some() {
                (*call, *exchanged) = (start, again);
                return true;
            }
        }
        false
    }

    async fn reread(&self, call: &Call<'_>, mut pass: Pass) -> Pass {
        for _ in 1..MAX_PASSES {
            let again = match self.pass(call, pass.basket.bytes()).await {
                Ok(again) if again.told.error.is_none() => again,
                _ => return pass.interrupted("the list could not be read a second time"),
            };
            if again.basket.digest() == pass.basket.digest() {
                return again;
            }
            pass = again;
        }
        pass.interrupted("the list changed between every two readings")
    }
}

impl Pass {
    fn answer(mut self, call: &Call, collect: Collect) -> Exchanged {
        let resumed = if let Collect::Records(enough) = collect { enough.to_string() } else { "all".into() };
        if let Some(next) = self.told.next.as_mut().filter(|_| !call.is_signed()) {
            *next = format!("{next}{}{PARAMETER}={resumed}", if next.contains('?') { '&' } else { '?' });
        }
        let note = if self.restarted { Note::of(&self.told).after_restart() } else { Note::of(&self.told) };
        let before = format!("{{\"{MEMBER}\":{},\"records\":", note.to_json());
        let mut response = Response::new(Body::from_pieces(self.basket.into_json(&before, "}\n")));
        response.extensions_mut().insert(Unheld);
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let allowances = self.first.headers().iter().filter(|(name, _)| name.as_str().starts_with("access-control-"));
        headers.extend(allowances.map(|(name, value)| (name.clone(), value.clone())));
        Exchanged { response, told: Some(self.told), haul: None }
    }

    /// The last page's way on stays, to resume by.
    fn interrupted(mut self, why: &str) -> Self {
        (self.told.verdict.state, self.told.verdict.end, self.told.error) =
            (State::Incomplete, None, Some(why.to_owned()));
        self
    }

    fn failed(mut self, failure: Told) -> Self {
        // A refused loop or foreign link has no way on; anything else can be tried again.
        let is_final = failure.verdict.flags.has_any(&[Flag::RepeatedCursor, Flag::NoProgress, Flag::ForeignOrigin]);
        let (next, argument) = if is_final { (None, None) } else { (self.told.next.take(), self.told.argument.take()) };
        let why = failure.error.clone().unwrap_or_default();
        Self { told: Told { next, argument, ..failure }, ..self }.interrupted(&why)
    }
}

/// The request without its position.
fn from_the_start<'a>(call: &Call<'a>) -> Option<Call<'a>> {
    let request = call.request();
    let positions =
        request.parameters.iter().filter(|each| each.role.is_position() && !crate::chain::is_start_value(each));
    call.following(&Step::Set(positions.map(|each| (each.slot(), Token::absent())).collect()))
}
