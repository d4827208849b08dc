//! Where chains live. A store counts and hands back closed chains; it judges nothing.

mod books;
mod memory;
mod meters;

use self::memory::Memory;
pub use self::meters::{Charge, Spent};
use crate::chain::{ChainId, Closed, Counted, Found, Keys, Millis, Reading, Recorded, Standing};
use crate::config::Process;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionKey {
    /// The hash of the session's id alone, by which an operator finds it.
    pub id: u64,
    /// The hash of its id and its credential.
    pub scope: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Whose {
    Session(SessionKey),
    /// Every session with this hash of an id.
    Id(u64),
}

pub struct SessionView {
    /// In the order in which they began.
    pub chains: Vec<Standing>,
    pub has_lost: bool,
}

/// A session, and the hash of the credential that answers for it.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub session: SessionKey,
    pub caller: u64,
    /// The client named the session, and may ask for its report.
    pub has_id: bool,
}

pub struct Store(Memory);

impl Store {
    pub fn new(process: &Process) -> Self {
        Self(Memory::new(process.retention.as_millis() as Millis, process.max_store_bytes.0))
    }

    /// The chain that a request leads to, before it is forwarded.
    pub async fn find(&self, session: SessionKey, keys: &Keys) -> Option<Found> {
        self.0.with(session, |ledger| ledger.find(keys)).flatten()
    }

    pub async fn standing(&self, session: SessionKey, chain: ChainId) -> Option<Standing> {
        self.0.with(session, |ledger| ledger.standing(chain)).flatten()
    }

    /// How many of a session's chains on a route, other than those of `list`, have a next page waiting.
    pub async fn open_chains(&self, session: SessionKey, route: &str, list: u64) -> u64 {
        self.0.with(session, |ledger| ledger.open_chains(route, list)).unwrap_or(0)
    }

    /// One atomic step, which costs as much as the page. Also gives the chains dropped to make room.
    pub async fn record(&self, owner: Owner, reading: Reading) -> (Recorded, Vec<Standing>) {
        self.0.record(owner, reading)
    }

    /// Notes a request that was part of no list, so that its session is known. Gives the chains dropped to make room.
    pub async fn note_presence(&self, owner: Owner, now: Millis, idle_timeout: Millis) -> Vec<Standing> {
        self.0.note_presence(owner, now, idle_timeout)
    }

    pub async fn report(&self, whose: Whose) -> Vec<SessionView> {
        self.0.report(whose, false)
    }

    /// Forgets the sessions, and gives them as they were.
    pub async fn close(&self, whose: Whose) -> Vec<SessionView> {
        self.0.report(whose, true)
    }

    /// Adds to meters, and gives what each then shows.
    pub async fn spend(&self, charges: &[Charge], now: Millis) -> Vec<Spent> {
        charges.iter().map(|charge| self.0.meters.spend(*charge, now)).collect()
    }

    /// Claims the counting of a chain's flags or its close, and gives what nobody had claimed.
    pub async fn count(&self, session: SessionKey, chain: ChainId, counted: Counted) -> Counted {
        self.0.with(session, |ledger| ledger.count(chain, counted)).unwrap_or_default()
    }

    /// Closes a batch of idle chains. `None` when no session is due.
    pub async fn close_due(&self, now: Millis) -> Option<Vec<Closed>> {
        self.0.close_due(now)
    }
}
