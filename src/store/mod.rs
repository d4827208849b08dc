//! Where chains live. A store counts and hands back closed chains; it judges nothing.

mod books;
mod memory;
mod meters;

use self::memory::Memory;
pub use self::meters::{Charge, Spent};
use crate::chain::{ChainId, Closed, Counted, Found, Keys, Millis, Reading, Recorded, Standing};
use crate::config::Process;

/// The hash of a session's id and credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionKey(pub [u8; 16]);

impl SessionKey {
    pub fn short(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}

/// A session, and the hash of the credential that answers for it.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub session: SessionKey,
    pub caller: u64,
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
