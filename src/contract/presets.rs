//! The contracts of `config/contracts/`.

use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use super::Contract;
use super::condition::Condition;
use super::hints::Hints;

/// Names and texts, in the order of the names.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/presets.rs"));

// A preset that does not load is left out here, and fails the test below.
static PRESETS: LazyLock<Vec<Arc<Contract>>> =
    LazyLock::new(|| FILES.iter().filter_map(|(name, _)| load(name).ok()).map(Arc::new).collect());

/// What each condition of each preset that `auto` tries needs, and the preset's position. It is
/// filed under one of the hints that it needs, or last if it needs none.
static CANDIDATES: LazyLock<Vec<Vec<(Hints, usize)>>> = LazyLock::new(|| {
    let mut filed = vec![Vec::new(); Hints::BITS + 1];
    for (position, preset) in all().iter().enumerate() {
        for needed in preset.when.iter().map(Condition::needs) {
            filed[needed.bits().next().unwrap_or(Hints::BITS)].push((needed, position));
        }
    }
    filed
});

static LIST_HEADERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut names: Vec<_> = all().iter().flat_map(|preset| preset.headers.iter().map(String::as_str)).collect();
    names.sort_unstable();
    names.dedup();
    names
});

fn load(name: &str) -> Result<Contract, String> {
    let (_, text) = FILES.iter().find(|(each, _)| *each == name).ok_or(format!("no preset `{name}`"))?;
    let table: toml::Table = text.parse().map_err(|error| format!("{error}"))?;
    let mut contract: Contract = table.clone().try_into().map_err(|error| format!("{error}"))?;
    if let Some(base) = contract.extends.take() {
        contract.inherit(&load(&base)?, |key| key == "when" || table.contains_key(key));
    }
    contract.name = name.to_owned();
    contract.validate().map(|()| contract)
}

pub fn all() -> &'static [Arc<Contract>] {
    &PRESETS
}

/// The presets whose `when` may hold, in order.
pub(super) fn candidates(hints: Hints) -> impl Iterator<Item = &'static Arc<Contract>> {
    let (filed, mut positions) = (&*CANDIDATES, SmallVec::<[usize; 8]>::new());
    for (needed, position) in hints.bits().chain([Hints::BITS]).flat_map(|bit| &filed[bit]) {
        if hints.covers(*needed) {
            positions.push(*position);
        }
    }
    positions.sort_unstable();
    positions.dedup();
    positions.into_iter().map(|position| &all()[position])
}

/// The request headers that some preset makes part of a list. A request is identified before
/// its preset is known, so all of them count.
pub fn list_headers() -> &'static [&'static str] {
    &LIST_HEADERS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_preset_loads_and_survives_being_written() {
        for (name, _) in FILES {
            let preset = load(name).unwrap_or_else(|error| panic!("{name}: {error}"));
            let again: Contract = toml::from_str(&toml::to_string(&preset).unwrap()).unwrap();
            assert_eq!(Contract { name: preset.name.clone(), ..again }, preset);
        }
    }
}
