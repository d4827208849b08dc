//! Shares one copy of a detected contract among the chains that have it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashmap::DashSet;

use crate::contract::Contract;

const MAX_SHARED: usize = 4096;
/// Names come from the upstream. A page whose paths add up to more is not taken for a list.
const MAX_CONTRACT_BYTES: u64 = 16 * 1024;

#[derive(Default)]
pub struct Contracts(DashSet<Arc<Contract>, foldhash::fast::RandomState>);

impl Contracts {
    pub fn share(&self, contract: Arc<Contract>) -> Option<Arc<Contract>> {
        if Arc::strong_count(&contract) > 1 {
            return Some(contract);
        }
        if let Some(shared) = self.0.get(&contract) {
            return Some(shared.clone());
        }
        let mut size = Size(0);
        contract.hash(&mut size);
        if size.finish() > MAX_CONTRACT_BYTES {
            return None;
        }
        if self.0.len() >= MAX_SHARED {
            self.0.clear();
        }
        self.0.insert(contract.clone());
        Some(contract)
    }
}

/// Counts the bytes that it is given to hash.
struct Size(u64);

impl Hasher for Size {
    fn write(&mut self, bytes: &[u8]) {
        self.0 += bytes.len() as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
