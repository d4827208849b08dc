//! What the proxy tells its operator.

pub mod board;
mod event_log;
pub mod events;
mod labels;
pub mod log;
mod metrics;
pub mod summary;

use self::board::Board;
use self::event_log::EventLog;
use self::events::{ChainEvent, Event, RefusalEvent};
pub use self::labels::endpoint;
pub use self::metrics::{Metrics, Traffic};
use crate::chain::{Closed, Millis, Outcome, Verdict};
use crate::config::Process;

/// Everything that hears of closed chains and of refusals.
pub struct Observer {
    pub metrics: Metrics,
    pub board: Board,
    pub events: Option<EventLog>,
}

impl Observer {
    pub fn new(process: &Process) -> Result<Self, String> {
        let metrics = Metrics::new().map_err(|error| error.to_string())?;
        let open = |path: &std::path::PathBuf| {
            EventLog::open(path, metrics.events_dropped.clone())
                .map_err(|error| format!("`events`, {}: {error}", path.display()))
        };
        let events = process.events.as_ref().map(open).transpose()?;
        Ok(Self { metrics, board: Board::default(), events })
    }

    pub fn closed(&self, closed: &Closed, verdict: &Verdict, outcome: Outcome, now: Millis) {
        self.metrics.closed(closed, verdict, outcome);
        let event = ChainEvent::new(closed, verdict, outcome, now);
        if let Some(events) = &self.events {
            events.write(&Event::Chain(event.clone()));
        }
        self.board.closed(event, closed, verdict, outcome, now);
    }

    pub fn refused(&self, refusal: RefusalEvent) {
        self.metrics.refused(&refusal.route, &refusal.rule, refusal.enforced);
        if let Some(events) = &self.events {
            events.write(&Event::Refusal(refusal));
        }
    }
}
