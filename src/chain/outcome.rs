//! How a chain is counted when it closes.

use super::flags::{Flag, State, named};
use super::tally::Standing;
use super::verdict::{Verdict, verdict};

named! {
    Outcome {
        Complete = "complete",
        Ended = "ended",
        Incomplete = "incomplete",
        Unknown = "unknown",
        Superseded = "superseded",
        Sampled = "sampled",
        Abandoned = "abandoned",
        Evicted = "evicted",
    }
}

named! {
    /// Where a client left a chain that it abandoned.
    StoppedAt {
        AfterError = "after_error",
        EmptyPage = "empty_page",
        FirstPage = "first_page",
        ShortPage = "short_page",
        MidChain = "mid_chain",
    }
}

/// A chain that a store has closed, or would.
#[derive(Clone, Debug)]
pub struct Closed {
    pub chain: Standing,
    /// The session finished the same list in some chain.
    pub superseded: bool,
}

impl Closed {
    pub fn verdict(&self) -> Verdict {
        verdict(&self.chain, &self.chain.memo.terms.limits)
    }

    pub fn outcome(&self, verdict: &Verdict) -> Outcome {
        let left_open =
            verdict.state == State::More || verdict.flags.has(Flag::MidChainError) && !self.chain.tally.lost;
        match verdict.state {
            _ if left_open && verdict.verified => Outcome::Complete,
            _ if left_open && self.superseded => Outcome::Superseded,
            _ if left_open && self.chain.memo.terms.expects_any => Outcome::Sampled,
            _ if left_open => Outcome::Abandoned,
            State::Complete => Outcome::Complete,
            State::Ended => Outcome::Ended,
            State::Unknown => Outcome::Unknown,
            State::Incomplete | State::More => Outcome::Incomplete,
        }
    }

    pub fn stopped_at(&self) -> StoppedAt {
        let tally = &self.chain.tally;
        match () {
            () if tally.failed_at.is_some() => StoppedAt::AfterError,
            () if tally.tail.records == 0 && !tally.tail.marks.has(super::reading::Mark::Unreadable) => {
                StoppedAt::EmptyPage
            }
            () if tally.pages == 1 => StoppedAt::FirstPage,
            () if tally.tail.records < tally.largest => StoppedAt::ShortPage,
            () => StoppedAt::MidChain,
        }
    }
}
