//! A quick way to rule out most presets, by the names that their conditions need.

use super::path::Step;
use super::request::{Place, Request};
use super::response::Response;
use super::selector::Selector;
use crate::scan::Kind;

/// Members of a root that are looked at. One with more may have any name.
const MAX_MEMBERS: usize = 64;

/// A set of names as one bit for each. Two names may share a bit, which only rules out less.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints(u128);

impl Hints {
    pub const BITS: usize = u128::BITS as usize;

    pub fn of(request: &Request, response: &Response) -> Self {
        let mut hints = Self::default();
        let members =
            response.body.into_iter().filter(|root| root.kind() != Kind::Array).flat_map(|root| root.children());
        for (count, member) in members.enumerate() {
            if count == MAX_MEMBERS {
                return Self(u128::MAX);
            }
            hints.add(member.name());
        }
        response.headers.keys().chain(request.headers.keys()).for_each(|name| hints.add(name.as_str()));
        request.parameters.iter().for_each(|parameter| hints.add(&*parameter.name));
        hints
    }

    /// Adds the name without which the selector finds nothing, if there is one.
    pub fn need(&mut self, selector: &Selector) {
        match selector {
            Selector::Body(path) => {
                if let Some(Step::Member(name)) = path.0.first() {
                    self.add(name);
                }
            }
            Selector::Header(name, _) | Selector::Sent(Place::Query | Place::Body | Place::Header, name) => {
                self.add(name)
            }
            Selector::Link(..) => self.add("link"),
            Selector::RangeFirst | Selector::RangeTotal => self.add("content-range"),
            _ => {}
        }
    }

    pub fn covers(self, needed: Self) -> bool {
        needed.0 & !self.0 == 0
    }

    pub fn bits(self) -> impl Iterator<Item = usize> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }

    fn add(&mut self, name: impl AsRef<[u8]>) {
        let name = name.as_ref();
        let ends =
            name.first().zip(name.last()).map_or(0, |(first, last)| usize::from(*first) * 31 + usize::from(*last) * 7);
        self.0 |= 1 << ((ends + name.len() * 17) % Self::BITS);
    }
}
