//! What the dashboard shows, in a fixed amount of memory however many chains have closed.

mod doubts;
mod draft;
mod recent;
mod sums;
mod timeline;

use parking_lot::Mutex;
use serde::Serialize;

use self::doubts::{Doubt, Doubts};
use self::recent::{Recent, Strip};
use self::sums::{Row, Sum, Sums};
use self::timeline::Timeline;
use super::events::ChainEvent;
use super::labels;
use crate::chain::{Closed, Millis, Outcome, Standing, Verdict};
use crate::page::Source;

#[derive(Default)]
pub struct Board {
    history: Mutex<History>,
    doubts: Mutex<Doubts>,
}

struct History {
    sums: Sums,
    timelines: [Timeline; 3],
    recent: Recent,
    /// Kept apart, so that a flood of finished chains does not wash them away.
    unfinished: Recent,
}

impl Default for History {
    fn default() -> Self {
        Self {
            sums: Sums::default(),
            // Five minutes, an hour and a day.
            timelines: [5_000, 60_000, 24 * 60_000].map(Timeline::new),
            recent: Recent::default(),
            unfinished: Recent::default(),
        }
    }
}

#[derive(Serialize)]
pub struct View {
    now: Millis,
    all: Sum,
    timelines: [Timeline; 3],
    clients: Vec<Row>,
    endpoints: Vec<Row>,
    pairs: Vec<Row>,
    unknown: Vec<Doubt>,
    recent: Recent,
    unfinished: Recent,
}

impl Board {
    pub fn closed(&self, event: ChainEvent, closed: &Closed, verdict: &Verdict, outcome: Outcome, now: Millis) {
        if outcome == Outcome::Unknown {
            self.doubts.lock().closed(&event.route, &event.endpoint, verdict.flags, now);
        }
        let sum = Sum::of(closed, verdict, outcome);
        let strip = Strip::new(event, &closed.chain.tally);
        let mut history = self.history.lock();
        history.sums.add(&strip.event, &sum);
        history.timelines.iter_mut().for_each(|timeline| timeline.add(now, outcome == Outcome::Abandoned));
        if matches!(outcome, Outcome::Abandoned | Outcome::Incomplete | Outcome::Unknown) {
            history.unfinished.push(strip.clone());
        }
        history.recent.push(strip);
    }

    /// Notes a page whose verdict is `unknown`, and now and then its shape.
    pub fn doubted(&self, chain: &Standing, verdict: &Verdict, source: Source, now: Millis) {
        let who = &chain.memo.labels;
        let endpoint = labels::endpoint(&who.path);
        let draft = || draft::write(&who.route, &endpoint, &chain.memo.contract, source);
        self.doubts.lock().saw_page(&who.route, &endpoint, verdict.flags, now, draft);
    }

    pub fn view(&self, now: Millis) -> View {
        let unknown = self.doubts.lock().current(now);
        let history = self.history.lock();
        let (pairs, mut timelines) = (history.sums.rows(), history.timelines.clone());
        let (recent, unfinished) = (history.recent.clone(), history.unfinished.clone());
        drop(history);

        timelines.iter_mut().for_each(|timeline| timeline.advance(now));
        View {
            now,
            all: pairs.iter().map(|row| &row.sum).collect(),
            timelines,
            clients: sums::worst(&pairs, |who| ["", "", &who.client]),
            endpoints: sums::worst(&pairs, |who| [&who.route, &who.endpoint, ""]),
            pairs: sums::worst(&pairs, |who| [&who.route, &who.endpoint, &who.client]),
            unknown,
            recent,
            unfinished,
        }
    }
}
