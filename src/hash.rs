//! Hashes that stay the same across replicas and releases, since stores keep them.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub fn of(bytes: impl AsRef<[u8]>) -> u64 {
    xxh3_64(bytes.as_ref())
}

/// The hash of `bytes` coming after whatever hashed to `before`.
pub fn then(before: u64, bytes: impl AsRef<[u8]>) -> u64 {
    xxh3_64_with_seed(bytes.as_ref(), before)
}

/// The hash of an ordered pair of hashes.
pub fn pair(first: u64, second: u64) -> u64 {
    then(first, second.to_le_bytes())
}
