//! Chains in this process's memory.

use std::collections::BTreeSet;

use dashmap::DashMap;
use dashmap::mapref::entry::Entry;
use parking_lot::Mutex;

use super::SessionKey;
use crate::chain::{ChainId, Closed, Ledger, Millis, Reading, Recorded};

/// Sessions looked at in one call of `close_due`, so that its caller can yield between batches.
const BATCH: usize = 512;

pub struct Memory {
    sessions: DashMap<SessionKey, Session>,
    /// When each session next needs a look. Locked after a session's shard, never before.
    schedule: Mutex<BTreeSet<(Millis, SessionKey)>>,
    retention: Millis,
}

struct Session {
    ledger: Ledger,
    due: Millis,
}

impl Memory {
    pub fn new(retention: Millis) -> Self {
        Self { sessions: DashMap::new(), schedule: Mutex::default(), retention }
    }

    pub fn with<T>(&self, key: SessionKey, act: impl FnOnce(&mut Ledger) -> T) -> Option<T> {
        self.sessions.get_mut(&key).map(|mut session| act(&mut session.ledger))
    }

    pub fn record(&self, key: SessionKey, reading: Reading) -> Recorded {
        let mut session =
            self.sessions.entry(key).or_insert_with(|| Session { ledger: Ledger::default(), due: Millis::MAX });
        let recorded = session.ledger.record(reading, ChainId(fastrand::u64(..)));
        let idle_at = recorded.chain.tally.touched + recorded.chain.memo.terms.idle_timeout;
        // A look that comes too early only sets the next one.
        if idle_at < session.due {
            self.reschedule(key, &mut session, idle_at);
        }
        recorded
    }

    pub fn close_due(&self, now: Millis) -> Option<Vec<Closed>> {
        let due: Vec<_> = self.schedule.lock().iter().take_while(|(due, _)| *due <= now).take(BATCH).copied().collect();
        let mut closed = Vec::new();
        for &(at, key) in &due {
            let entry = self.sessions.entry(key);
            self.schedule.lock().remove(&(at, key));
            if let Entry::Occupied(mut session) = entry {
                match session.get_mut().ledger.close_due(now, self.retention, &mut closed) {
                    Some(next) => self.reschedule(key, session.get_mut(), next),
                    None => drop(session.remove()),
                }
            }
        }
        (!due.is_empty()).then_some(closed)
    }

    fn reschedule(&self, key: SessionKey, session: &mut Session, due: Millis) {
        let mut schedule = self.schedule.lock();
        schedule.remove(&(session.due, key));
        schedule.insert((due, key));
        session.due = due;
    }
}
