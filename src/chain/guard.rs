//! Which continuations are refused before they reach the upstream.

use super::Millis;
use super::flags::{Flag, named};
use super::place::Placing;
use super::reading::{Mark, Onward};
use super::seat;
use super::tally::Tally;

/// Pages in a row that repeat earlier ones before a chain is stopped.
pub const STALE_PAGES: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub pages: u64,
}

named! {
    /// A limit, by the name of its option.
    Bound {
        Pages = "max-pages",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    RepeatedCursor,
    NoProgress,
    ForeignOrigin,
    Bound(Bound),
}

impl Stop {
    pub fn flag(self) -> Flag {
        match self {
            Self::RepeatedCursor => Flag::RepeatedCursor,
            Self::NoProgress => Flag::NoProgress,
            Self::ForeignOrigin => Flag::ForeignOrigin,
            Self::Bound(_) => Flag::BoundReached,
        }
    }
}

impl Limits {
    /// The bound that forbids one more page at `now`.
    pub fn reached(&self, tally: &Tally, _now: Millis) -> Option<Bound> {
        // One request past the end is free, since clients make it to be sure.
        let free = tally.count(Mark::Poll) + u64::from(matches!(tally.tail.onward, Onward::End(_)));
        (tally.pages.saturating_sub(free) >= self.pages).then_some(Bound::Pages)
    }
}

pub fn guard(placing: &Placing, limits: &Limits) -> Option<Stop> {
    let (tally, slot) = (&placing.chain()?.tally, placing.slot()?);
    if tally.tail.onward == Onward::Loop(slot) && !seat::restarts(placing.request) {
        return Some(Stop::RepeatedCursor);
    }
    if !tally.lacks(slot) {
        return None;
    }
    if tally.stale_run >= STALE_PAGES {
        return Some(Stop::NoProgress);
    }
    limits.reached(tally, placing.asked_at).map(Stop::Bound)
}
