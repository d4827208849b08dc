//! Chains in this process's memory, within a budget.

use dashmap::DashMap;
use dashmap::mapref::entry::{Entry, OccupiedEntry};
use parking_lot::Mutex;

use super::books::{Account, Books};
use super::meters::Meters;
use super::{Owner, SessionKey};
use crate::chain::{ChainId, Closed, Ledger, Millis, Reading, Recorded, Standing};

/// Sessions looked at in one call of `close_due`, so that its caller can yield between batches.
const BATCH: usize = 512;
/// Chains in one session, which bounds the cost of a look at it.
const MAX_CHAINS: usize = 10_000;
/// What a session costs besides its chains, in this map and in the books.
const SESSION_BYTES: u64 = 700;

pub struct Memory {
    sessions: DashMap<SessionKey, Box<Session>>,
    /// Locked after a session's shard, never before.
    books: Mutex<Books>,
    pub meters: Meters,
    retention: Millis,
    budget: u64,
}

#[derive(Default)]
struct Session {
    ledger: Ledger,
    account: Option<Account>,
}

impl Memory {
    pub fn new(retention: Millis, budget: u64) -> Self {
        Self { sessions: DashMap::new(), books: Mutex::default(), meters: Meters::default(), retention, budget }
    }

    pub fn with<T>(&self, key: SessionKey, act: impl FnOnce(&mut Ledger) -> T) -> Option<T> {
        self.sessions.get_mut(&key).map(|mut session| act(&mut session.ledger))
    }

    pub fn record(&self, owner: Owner, reading: Reading) -> (Recorded, Vec<Standing>) {
        let mut entry = match self.sessions.entry(owner.session) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Box::default()),
        };
        let session = entry.get_mut();
        let mut evicted = Vec::new();
        let recorded = session.ledger.record(reading, ChainId(fastrand::u64(..)));
        if session.ledger.len() > MAX_CHAINS {
            evicted.extend(session.ledger.evict());
        }
        let tally = &recorded.chain.tally;
        let idle_at = tally.touched + recorded.chain.memo.terms.idle_timeout;
        // A look that comes too early only sets the next one.
        let (caller, due) =
            session.account.map_or((owner.caller, idle_at), |account| (account.caller, account.due.min(idle_at)));
        let mut used = self.settle(entry, Account { caller, bytes: 0, due, used: (tally.touched / 1000) as u32 });
        while used > self.budget {
            let Some(victim) = self.books.lock().victim() else { break };
            if let Entry::Occupied(mut entry) = self.sessions.entry(victim)
                && let Some(account) = entry.get().account
            {
                evicted.extend(entry.get_mut().ledger.evict());
                used = self.settle(entry, account);
            }
        }
        (recorded, evicted)
    }

    pub fn close_due(&self, now: Millis) -> Option<Vec<Closed>> {
        let due: Vec<_> = self.books.lock().due(now).take(BATCH).collect();
        let mut closed = Vec::new();
        for key in &due {
            if let Entry::Occupied(mut entry) = self.sessions.entry(*key)
                && let Some(account) = entry.get().account
            {
                let due = entry.get_mut().ledger.close_due(now, self.retention, &mut closed);
                self.settle(entry, Account { due: due.unwrap_or(Millis::MAX), ..account });
            }
        }
        (!due.is_empty()).then_some(closed)
    }

    /// Brings the books up to date with a session, and drops it if it is empty. Gives the bytes in
    /// use, or zero if the session's share did not change.
    fn settle(&self, mut entry: OccupiedEntry<SessionKey, Box<Session>>, account: Account) -> u64 {
        let key = *entry.key();
        let session = entry.get_mut();
        let after =
            (session.ledger.len() > 0).then(|| Account { bytes: SESSION_BYTES + session.ledger.bytes(), ..account });
        let before = std::mem::replace(&mut session.account, after);
        if before == after {
            return 0;
        }
        let mut books = self.books.lock();
        books.update(key, before, after);
        if after.is_none() {
            entry.remove();
        }
        books.bytes
    }
}
