//! Endpoints whose verdict is `unknown`.

use std::collections::HashMap;

use serde::{Serialize, Serializer};

use crate::chain::{Flag, Flags, Millis};
use crate::hash;

const MAX_ENDPOINTS: usize = 100;
const REDRAFT_AFTER: Millis = 60_000;
const FORGET_AFTER: Millis = 24 * 60 * 60_000;

#[derive(Clone, Default, Serialize)]
pub struct Doubt {
    route: String,
    endpoint: String,
    #[serde(serialize_with = "by_name")]
    flags: Flags,
    draft: Option<String>,
    last_seen: Millis,
    #[serde(skip)]
    drafted: Millis,
    /// Pages read out of order are `unknown` only for a moment, which is no cause to list their endpoint.
    #[serde(skip)]
    is_lasting: bool,
}

fn by_name<S: Serializer>(flags: &Flags, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(flags.iter().map(Flag::name))
}

#[derive(Default)]
pub struct Doubts(HashMap<u64, Doubt>);

impl Doubts {
    pub fn saw_page(
        &mut self,
        route: &str,
        endpoint: &str,
        flags: Flags,
        now: Millis,
        draft: impl FnOnce() -> Option<String>,
    ) {
        let Some(doubt) = self.entry(route, endpoint, now) else { return };
        if !flags.has_any(&[Flag::JoinedMidway, Flag::StoreUnavailable]) {
            doubt.confirm(flags);
        }
        if now.saturating_sub(doubt.drafted) >= REDRAFT_AFTER
            && let Some(draft) = draft()
        {
            (doubt.draft, doubt.drafted) = (Some(draft), now);
        }
    }

    pub fn closed(&mut self, route: &str, endpoint: &str, flags: Flags, now: Millis) {
        if let Some(doubt) = self.entry(route, endpoint, now) {
            doubt.confirm(flags);
        }
    }

    pub fn current(&mut self, now: Millis) -> Vec<Doubt> {
        self.0.retain(|_, doubt| !doubt.is_stale(now));
        let mut lasting: Vec<_> = self.0.values().filter(|doubt| doubt.is_lasting).cloned().collect();
        lasting.sort_unstable_by(|left, right| (&left.route, &left.endpoint).cmp(&(&right.route, &right.endpoint)));
        lasting
    }

    /// `None` if there is no room.
    fn entry(&mut self, route: &str, endpoint: &str, now: Millis) -> Option<&mut Doubt> {
        let key = hash::then(hash::of(route), endpoint);
        if self.0.len() >= MAX_ENDPOINTS && !self.0.contains_key(&key) {
            let (&stale, _) = self.0.iter().find(|(_, doubt)| doubt.is_stale(now))?;
            self.0.remove(&stale);
        }
        let new = || Doubt { route: route.into(), endpoint: endpoint.into(), ..Doubt::default() };
        let doubt = self.0.entry(key).or_insert_with(new);
        doubt.last_seen = now;
        Some(doubt)
    }
}

impl Doubt {
    fn confirm(&mut self, flags: Flags) {
        self.flags.0 |= flags.0;
        self.is_lasting = true;
    }

    fn is_stale(&self, now: Millis) -> bool {
        now.saturating_sub(self.last_seen) > FORGET_AFTER
    }
}
