//! What a request's own words, and the store's answer, say about where it belongs.

use super::keys::is_start_value;
use super::reading::{ChainId, Memo};
use super::tally::Standing;
use crate::contract::request::{Parameter, Request};
use crate::contract::vocabulary::Role;

/// The store's answer to a request's keys.
#[derive(Clone)]
pub struct Found {
    pub chain: Box<Standing>,
    /// `None` if the chain is only the newest of the request's list.
    pub issued: Option<Issued>,
}

#[derive(Clone, Copy, Debug)]
pub struct Issued {
    /// Which of the presented keys matched.
    pub presented: usize,
    /// Where the page that it leads to starts.
    pub slot: u64,
    /// The main key of the continuation that this key was issued with.
    pub via: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Seat {
    First,
    /// It follows a continuation that this chain handed out.
    Issued(ChainId, Issued),
    /// It asks for a page or an offset past the first.
    Numbered,
    /// It carries a token that this session was never given.
    Stray,
}

impl Seat {
    pub fn of(request: &Request, found: Option<&Found>) -> Self {
        if let Some(Found { chain, issued: Some(issued) }) = found
            && issued.slot > 0
        {
            return Self::Issued(chain.id, *issued);
        }
        let moves =
            |role: fn(Role) -> bool| request.parameters.iter().any(|each| role(each.role) && !is_start_value(each));
        if moves(|role| role == Role::Token) {
            Self::Stray
        } else if moves(Role::is_numbered) {
            Self::Numbered
        } else {
            Self::First
        }
    }

    /// The chain that the request continues.
    pub fn continues(self, found: Option<&Found>) -> Option<&Standing> {
        let chain = &found?.chain;
        match self {
            Self::Issued(..) => Some(chain),
            Self::Numbered if Memo::is_numbered(&chain.memo) => Some(chain),
            _ => None,
        }
    }
}

/// Whether the request names a position at all, and it is the start.
pub fn restarts(request: &Request) -> bool {
    let mut positions = request.parameters.iter().filter(|each| each.role.is_position()).peekable();
    positions.peek().is_some() && positions.all(is_start_value)
}

pub fn reads_backwards(request: &Request) -> bool {
    request.parameters.iter().any(|each: &Parameter| each.role == Role::Backward && !is_start_value(each))
}
