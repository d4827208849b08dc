//! What a store answers: a chain's fixed-size sum.

use std::sync::Arc;

use super::Millis;
use super::flags::Flags;
use super::reading::{ChainId, Content, Join, Mark, Marks, Memo, Onward, Reading};
use super::step::Resume;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub pages: u64,
    pub bytes: u64,
    /// Records on pages, a page equal to another counting once.
    pub rows: u64,
    /// Ids on pages, an id on two pages counting twice.
    pub listed: u64,
    pub distinct: u64,
    /// Pages equal to another.
    pub repeats: u64,
    /// How many of the latest pages were.
    pub stale_run: u64,
    /// Records on the largest page.
    pub largest: u64,
    /// The total stated last, and how many different ones the pages state.
    pub total: u64,
    pub totals: u64,
    pub sequence: Option<(u64, u64)>,
    /// The pages with each [`Mark`].
    pub marks: [u32; Mark::COUNT],
    /// How far the pages reach from the start without a hole.
    pub covered: u64,
    /// The first position past that at which a request failed.
    pub failed_at: Option<u64>,
    /// One bit for each page in the order of reading, the last for all later ones: those that were
    /// empty, and those that brought a sign of loss. Only for drawing the chain.
    pub empty_pages: u32,
    pub faulty_pages: u32,
    /// A page was lost for good.
    pub lost: bool,
    /// The page that starts farthest on.
    pub tail: Tail,
    pub started: Millis,
    pub touched: Millis,
    /// What has been counted of this chain, so that it is counted once.
    pub counted: Counted,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    pub start: u64,
    pub end: u64,
    pub records: u64,
    pub digest: u64,
    pub marks: Marks,
    pub onward: Onward,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counted {
    pub flags: Flags,
    pub closed: bool,
    /// It has been `complete` or `ended`.
    pub finished: bool,
}

impl Counted {
    /// What of `self` is not in `earlier`.
    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            flags: Flags(self.flags.0 & !earlier.flags.0),
            closed: self.closed && !earlier.closed,
            finished: self.finished && !earlier.finished,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.flags.0 |= other.flags.0;
        self.closed |= other.closed;
        self.finished |= other.finished;
    }
}

impl Tally {
    pub fn count(&self, mark: Mark) -> u64 {
        self.marks[mark as usize].into()
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.count(mark) > 0
    }

    /// Without ids, equal records may be different things, and count separately.
    pub fn seen(&self) -> u64 {
        if self.has(Mark::Anonymous) { self.rows } else { self.distinct }
    }

    pub fn stated(&self) -> Option<u64> {
        self.has(Mark::StatesTotal).then_some(self.total)
    }

    /// Whether a request for the page at `slot` would add one.
    pub fn lacks(&self, slot: u64) -> bool {
        slot >= self.covered && slot != self.tail.start
    }
}

/// A chain as it stands.
#[derive(Clone, Debug)]
pub struct Standing {
    pub id: ChainId,
    pub memo: Arc<Memo>,
    pub tally: Tally,
    pub resume: Resume,
}

impl Standing {
    /// The reading that says that pages of this chain never reached the client.
    pub fn loss(&self, now: Millis) -> Reading {
        let (join, content) = (Join::Chain(self.id), Content::Failure { loses_page: true });
        Reading {
            join,
            memo: self.memo.clone(),
            start: self.tally.tail.start,
            asked_at: now,
            now,
            resume: Resume::default(),
            content,
        }
    }
}

/// A chain just after a reading.
#[derive(Clone, Debug)]
pub struct Recorded {
    pub chain: Box<Standing>,
    /// The ids of a new page that the chain already had.
    pub repeated: Vec<u64>,
    /// The reading started the chain.
    pub began: bool,
    pub start: u64,
    /// The chain already had a page here.
    pub again: bool,
    /// The chain has the page that follows this one.
    pub has_following: bool,
    /// `None` for a failure.
    pub page: Option<(Onward, Marks)>,
}
