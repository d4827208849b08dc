//! Shares one copy of a detected contract among the chains that have it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashmap::DashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::contract::Contract;

const MAX_SHARED: usize = 4096;
/// Names come from the upstream. A page whose paths add up to more is not taken for a list.
const MAX_CONTRACT_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Contracts(DashMap<u64, Arc<Contract>, foldhash::fast::RandomState>);

impl Contracts {
    pub fn share(&self, contract: Arc<Contract>) -> Option<Arc<Contract>> {
        if Arc::strong_count(&contract) > 1 {
            return Some(contract);
        }
        let mut bytes = Gathered(Vec::with_capacity(1024));
        contract.hash(&mut bytes);
        let key = (bytes.0.len() <= MAX_CONTRACT_BYTES).then(|| bytes.finish())?;
        if let Some(shared) = self.0.get(&key).filter(|shared| **shared == contract) {
            return Some(shared.clone());
        }
        if self.0.len() >= MAX_SHARED {
            self.0.clear();
        }
        self.0.insert(key, contract.clone());
        Some(contract)
    }
}

struct Gathered(Vec<u8>);

impl Hasher for Gathered {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxh3_64(&self.0)
    }
}
