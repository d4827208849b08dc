//! One session's chains, and the counting of readings into them. It judges nothing.

mod pages;

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};

use smallvec::SmallVec;

pub use self::pages::MAX_FAILURES;
use self::pages::Pages;
use super::Millis;
use super::keys::Keys;
use super::outcome::Closed;
use super::reading::{ChainId, Content, Continuation, Join, Mark, Onward, Reading};
use super::seat::{Found, Issued};
use super::tally::{Counted, Recorded, Standing, Tally};

/// Chains that one key can lead to; the oldest gives way.
pub const CHAINS_PER_KEY: usize = 8;
/// Keys that a chain keeps, beyond those that its pages need. Reading a page again may issue new ones.
pub const SPARE_KEYS: usize = 256;
pub const KEYS_PER_PAGE: usize = 6;

#[derive(Default)]
pub struct Ledger {
    /// In the order in which they began.
    chains: BTreeMap<u64, Box<Chain>>,
    /// By issued key, list and chain id; the newest chain last.
    index: HashMap<u64, SmallVec<[Entry; 1]>>,
    begun: u64,
    bytes: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    chain: u64,
    slot: u64,
    via: u64,
}

struct Chain {
    standing: Standing,
    pages: Pages,
    keys: VecDeque<u64>,
    /// What the ledger has charged for it.
    bytes: u64,
}

impl Chain {
    /// The memory that it takes, with its tables' slack, as measured by the soak benchmark.
    fn weigh(&self) -> u64 {
        let Standing { memo, tally, resume, .. } = &self.standing;
        let texts = memo.labels.path.len() + memo.labels.session.len() + 4 * memo.members.len() + resume.len();
        let tables = if self.pages.has_tables() { 2500 + 320 * tally.pages + 24 * tally.distinct } else { 0 };
        1000 + texts as u64 + 90 * self.keys.len() as u64 + 8 * tally.listed + tables
    }
}

impl Ledger {
    pub fn find(&self, keys: &Keys) -> Option<Found> {
        let by_key = keys.presented.iter().enumerate().find_map(|(presented, (key, _))| {
            let entries = self.index.get(key)?;
            let waits =
                |entry: &&Entry| self.chains.get(&entry.chain).is_some_and(|chain| !chain.pages.has(entry.slot));
            let entry = entries.iter().rfind(waits).or(entries.last())?;
            Some((entry.chain, Some(Issued { presented, slot: entry.slot, via: entry.via })))
        });
        let (number, issued) = by_key.or_else(|| Some((self.newest(keys.list)?, None)))?;
        Some(Found { chain: self.chains.get(&number)?.standing.clone(), issued })
    }

    pub fn standing(&self, id: ChainId) -> Option<Standing> {
        Some(self.chains.get(&self.newest(id.0)?)?.standing.clone())
    }

    pub fn len(&self) -> usize {
        self.chains.len()
    }

    pub fn chains(&self) -> impl Iterator<Item = &Standing> {
        self.chains.values().map(|chain| &chain.standing)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The route's chains that have a next page waiting, other than those of `list`.
    pub fn open_chains(&self, route: &str, list: u64) -> u64 {
        let is_open = |chain: &&Standing| {
            chain.tally.tail.onward.continues() && !chain.tally.counted.closed && !chain.memo.terms.is_crowded
        };
        let others = self.chains().filter(|chain| chain.memo.list != list && *chain.memo.labels.route == *route);
        others.filter(is_open).count() as u64
    }

    /// Drops a chain for room: of the oldest few, a closed one if there is one, and the stalest.
    pub fn evict(&mut self) -> Option<Standing> {
        let oldest = self.chains.iter().take(16);
        let (number, _) =
            oldest.min_by_key(|(_, chain)| (!chain.standing.tally.counted.closed, chain.standing.tally.touched))?;
        self.forget(*number)
    }

    /// `new_id` is the chain's id if the reading starts one.
    pub fn record(&mut self, reading: Reading, new_id: ChainId) -> Recorded {
        let joined = self.joined(&reading).and_then(|number| self.chains.remove_entry(&number));
        let began = joined.is_none();
        let (number, mut chain) = joined.unwrap_or_else(|| self.begin(&reading, new_id));
        let Reading { memo, start, asked_at, now, resume, content, .. } = reading;
        let again = chain.pages.has(start);
        let tally = &mut chain.standing.tally;
        let (page, end, moves_on) = match content {
            Content::Failure { loses_page } => (None, start, chain.pages.fail(tally, start, loses_page)),
            Content::Detour { key, via } => {
                if self.enter(key, Entry { chain: number, slot: start, via }) {
                    chain.keys.push_back(key);
                }
                self.trim_keys(number, &mut chain);
                (None, start, false)
            }
            Content::Page(mut sheet, mut continuation) => {
                sheet.marks.set(Mark::Poll, sheet.records == 0 && tally.pages > 0 && asked_at >= tally.touched + 1000);
                if let Some(slot) = self.leads_back(number, &chain.pages, &continuation, start) {
                    sheet.onward = Onward::Loop(slot);
                    continuation.keys.clear();
                }
                let (page, end) = (Some((sheet.onward, sheet.marks)), sheet.end);
                let (before, is_empty) = (signs_of_loss(tally), sheet.records == 0);
                let counts = chain.pages.add(tally, start, *sheet);
                if counts && (!again || tally.pages == 1) {
                    let bit = 1 << (tally.pages.clamp(1, 32) - 1);
                    tally.empty_pages |= bit * u32::from(is_empty);
                    tally.faulty_pages |= bit * u32::from(signs_of_loss(tally) > if again { 0 } else { before });
                }
                if !counts {
                    continuation.slot = start;
                } else if start == 0 {
                    chain.standing.memo = memo;
                }
                self.issue(number, &mut chain, start, &continuation);
                (page, end, chain.standing.tally.tail.start == start)
            }
        };
        if moves_on {
            chain.standing.resume = resume;
        }
        chain.standing.tally.touched = chain.standing.tally.touched.max(now);
        let has_following = end < chain.standing.tally.covered || chain.pages.has(end);
        let tally = &chain.standing.tally;
        let repeated =
            if !again && tally.listed > tally.distinct { chain.pages.repeated_at(start) } else { Vec::new() };
        let recorded = Recorded { chain: chain.standing.clone(), repeated, began, start, again, has_following, page };
        let bytes = chain.weigh();
        self.bytes = self.bytes + bytes - std::mem::replace(&mut chain.bytes, bytes);
        self.chains.insert(number, chain);
        recorded
    }

    /// Notes that these have been counted, and gives those that had not been.
    pub fn count(&mut self, id: ChainId, counted: Counted) -> Counted {
        let Some(chain) = self.newest(id.0).and_then(|number| self.chains.get_mut(&number)) else {
            return Counted::default();
        };
        let new = counted.beyond(chain.standing.tally.counted);
        chain.standing.tally.counted.add(new);
        new
    }

    /// Closes the chains that have been silent for their idle timeout, and forgets those that
    /// have been for `retention` longer. Gives the time at which there is more to do.
    pub fn close_due(&mut self, now: Millis, retention: Millis, closed: &mut Vec<Closed>) -> Option<Millis> {
        let idle_at =
            |chain: &Chain| chain.standing.tally.touched.saturating_add(chain.standing.memo.terms.idle_timeout);
        self.close_where(|chain| idle_at(chain) <= now, closed);
        let expired = self.chains.iter().filter(|(_, chain)| idle_at(chain).saturating_add(retention) <= now);
        for number in expired.map(|(number, _)| *number).collect::<Vec<_>>() {
            self.forget(number);
        }
        let due = |chain: &Chain| idle_at(chain).saturating_add(if idle_at(chain) <= now { retention } else { 0 });
        self.chains.values().map(|chain| due(chain)).min()
    }

    fn close_where(&mut self, is_due: impl Fn(&Chain) -> bool, closed: &mut Vec<Closed>) {
        let finished = self.finished_lists();
        for chain in self.chains.values_mut().filter(|chain| !chain.standing.tally.counted.closed && is_due(chain)) {
            chain.standing.tally.counted.closed = true;
            closed.push(Closed {
                superseded: finished.contains(&chain.standing.memo.list),
                chain: chain.standing.clone(),
            });
        }
    }

    fn finished_lists(&self) -> HashSet<u64> {
        let finished = self.chains.values().filter(|chain| chain.standing.tally.counted.finished);
        finished.map(|chain| chain.standing.memo.list).collect()
    }

    fn newest(&self, key: u64) -> Option<u64> {
        Some(self.index.get(&key)?.last()?.chain)
    }

    fn joined(&self, reading: &Reading) -> Option<u64> {
        let number = match reading.join {
            Join::Chain(id) => return self.newest(id.0),
            Join::First | Join::Numbered => self.newest(reading.memo.list)?,
            Join::New => return None,
        };
        let Standing { memo, tally, .. } = &self.chains.get(&number)?.standing;
        let fits = match (reading.join, tally.has(Mark::First)) {
            (Join::First, true) => tally.pages == 1 && !tally.lost,
            (Join::First, false) => memo.is_numbered() && reading.memo.is_numbered(),
            _ => memo.is_numbered(),
        };
        fits.then_some(number)
    }

    fn begin(&mut self, reading: &Reading, id: ChainId) -> (u64, Box<Chain>) {
        self.begun += 1;
        for key in [id.0, reading.memo.list] {
            self.enter(key, Entry { chain: self.begun, slot: 0, via: 0 });
        }
        let tally = Tally { started: reading.now, ..Tally::default() };
        let standing = Standing { id, memo: reading.memo.clone(), tally, resume: reading.resume.clone() };
        (self.begun, Box::new(Chain { standing, pages: Pages::default(), keys: VecDeque::new(), bytes: 0 }))
    }

    /// The page at or before `start` that was asked for with this very continuation.
    fn leads_back(&self, chain: u64, pages: &Pages, continuation: &Continuation, start: u64) -> Option<u64> {
        let main = *continuation.keys.first().filter(|_| continuation.may_loop)?;
        let entry = self.index.get(&main)?.iter().find(|entry| entry.chain == chain)?;
        (entry.slot <= start && pages.via(entry.slot) == Some(main)).then_some(entry.slot)
    }

    fn issue(&mut self, number: u64, chain: &mut Chain, start: u64, continuation: &Continuation) {
        let main = continuation.keys.first().copied().unwrap_or_default();
        let own = continuation.own.map(|own| (own, start, own));
        let issued = continuation.keys.iter().map(|key| (*key, continuation.slot, main));
        for (key, slot, via) in own.into_iter().chain(issued).chain(continuation.list.map(|list| (list, 0, 0))) {
            if self.enter(key, Entry { chain: number, slot, via }) {
                chain.keys.push_back(key);
            }
        }
        self.trim_keys(number, chain);
    }

    fn trim_keys(&mut self, number: u64, chain: &mut Chain) {
        while chain.keys.len() > SPARE_KEYS + KEYS_PER_PAGE * chain.standing.tally.pages as usize {
            chain.keys.pop_front().into_iter().for_each(|key| self.withdraw(key, number));
        }
    }

    /// Whether the key is new to the chain.
    fn enter(&mut self, key: u64, entry: Entry) -> bool {
        let entries = self.index.entry(key).or_default();
        let at = entries.partition_point(|each| each.chain < entry.chain);
        if let Some(known) = entries.get_mut(at).filter(|known| known.chain == entry.chain) {
            *known = entry;
            return false;
        }
        entries.insert(at, entry);
        if entries.len() > CHAINS_PER_KEY {
            entries.remove(0);
        }
        true
    }

    fn withdraw(&mut self, key: u64, chain: u64) {
        if let Some(entries) = self.index.get_mut(&key) {
            entries.retain(|entry| entry.chain != chain);
            if entries.is_empty() {
                self.index.remove(&key);
            }
        }
    }

    fn forget(&mut self, number: u64) -> Option<Standing> {
        let chain = self.chains.remove(&number)?;
        self.bytes -= chain.bytes;
        for key in chain.keys.into_iter().chain([chain.standing.id.0, chain.standing.memo.list]) {
            self.withdraw(key, number);
        }
        Some(chain.standing)
    }
}

/// Rises with each page that repeats records, moves the total, or has a fault of its own.
fn signs_of_loss(tally: &Tally) -> u64 {
    let marked: u64 = [Mark::Unreadable, Mark::Capped, Mark::Skips].map(|mark| tally.count(mark)).iter().sum();
    marked + tally.listed.saturating_sub(tally.distinct) + tally.totals.saturating_sub(1)
}
