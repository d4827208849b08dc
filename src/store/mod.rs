//! Where chains live. A store counts and hands back closed chains; it judges nothing.

mod memory;

use self::memory::Memory;
use crate::chain::{ChainId, Closed, Counted, Found, Keys, Millis, Reading, Recorded, Standing};
use crate::config::Process;

/// The hash of a session's id and credential.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionKey(pub [u8; 16]);

pub struct Store(Memory);

impl Store {
    pub fn new(process: &Process) -> Self {
        Self(Memory::new(process.retention.as_millis() as Millis))
    }

    /// The chain that a request leads to, before it is forwarded.
    pub async fn find(&self, session: SessionKey, keys: &Keys) -> Option<Found> {
        self.0.with(session, |ledger| ledger.find(keys)).flatten()
    }

    pub async fn standing(&self, session: SessionKey, chain: ChainId) -> Option<Standing> {
        self.0.with(session, |ledger| ledger.standing(chain)).flatten()
    }

    /// One atomic step, which costs as much as the page.
    pub async fn record(&self, session: SessionKey, reading: Reading) -> Recorded {
        self.0.record(session, reading)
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
