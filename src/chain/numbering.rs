//! Page numbers and offsets as ranges of records.

use super::keys::is_start_value;
use crate::contract::request::{Parameter, Request, Slot};
use crate::contract::vocabulary::{Role, Word, is_usual_page_size};
use crate::contract::{Contract, Counter, TotalKind};
use crate::page::Page;
use crate::page::origin::Target;

/// Positions stay below this, so that sums of them fit any store's numbers.
const FARTHEST: u64 = 1 << 44;
/// A link that leaps more pages than this is not counting them.
const LONGEST_LEAP: u64 = 5;

/// What a chain's first page showed about its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    /// `None` if the page showed no numbering, and the client may yet use either kind.
    pub counter: Option<Counter>,
    pub asked_size: Option<u64>,
    /// The page size that the API applied to that.
    pub stride: u64,
}

/// Where a numbered page lies.
#[derive(Clone, Debug)]
pub struct Extent {
    pub scale: Scale,
    pub start: u64,
    pub end: u64,
    /// Where its next link leads, if that is numbered.
    pub linked: Option<u64>,
    /// Whether the API's page count, or its link to the last page, makes this the last.
    pub is_last: Option<bool>,
    /// Where a request carries the number.
    pub slot: Option<Slot>,
}

/// A position and a page size, as a request or a link writes them.
#[derive(Clone)]
pub struct Asked {
    counter: Counter,
    number: u64,
    size: Option<u64>,
    slot: Slot,
}

impl Asked {
    /// `None` if the request has no number, or has a token that overrides it.
    pub fn of(request: &Request) -> Option<Self> {
        let is_token = |each: &Parameter| matches!(each.role, Role::Token | Role::Backward) && !is_start_value(each);
        if request.parameters.iter().any(is_token) {
            return None;
        }
        let moved = request.parameters.iter().find(|each| each.role.is_numbered() && !is_start_value(each));
        let parameter = moved.filter(|_| request.graphql.is_none()).or(request.in_role(Role::is_numbered))?;
        let counter = match parameter.role {
            Role::Page { first } => Counter::Page(first.unwrap_or(1)),
            Role::Offset { first } => Counter::Offset(first),
            _ => return None,
        };
        Some(Self { counter, number: parameter.number()?, size: request.size(), slot: parameter.slot() })
    }

    pub fn of_link(request: &Request, link: Option<&Target>) -> Option<Self> {
        let Some(Target::Local { target, .. }) = link else { return None };
        Self::of(&request.following(super::step::without_template(target)))
    }

    /// Whether this link's number is the page or offset that follows, rather than an id or a time
    /// that happens to have a counter's name.
    /// `is_counted` if the list is already known to be numbered.
    pub fn counts_on(&self, request: &Request, page: &Page, is_counted: bool) -> bool {
        let (sent, records) = (Self::of(request).map(|sent| sent.number), page.records.len() as u64);
        match self.counter {
            Counter::Page(_) => self.number <= sent.unwrap_or(1).saturating_add(LONGEST_LEAP),
            Counter::Offset(first) => {
                let step = self.number.saturating_sub(sent.unwrap_or(first));
                let size = self.size.or(request.size());
                let is_sure = ["offset", "skip"].iter().any(|name| self.slot.name.contains(name))
                    && !self.slot.name.contains("token")
                    && self.number < 10_000_000;
                let spans_pages = match page.page_size.or(size) {
                    Some(size) => step.is_multiple_of(size) && (1..=LONGEST_LEAP).contains(&(step / size.max(1))),
                    None => step > records && is_usual_page_size(step),
                };
                step == records || Some(step) == size || is_sure && (is_counted || spans_pages && !self.is_a_key(page))
            }
        }
    }

    /// Whether the number is the page's last id, or the one beside it.
    pub fn is_a_key(&self, page: &Page) -> bool {
        let last = page.identities.last_id.as_ref().and_then(|id| id.parse::<u64>().ok());
        matches!(self.counter, Counter::Offset(_)) && last.is_some_and(|last| last.abs_diff(self.number) <= 1)
    }

    pub fn descends_from(&self, request: &Request) -> bool {
        Self::of(request).is_some_and(|sent| sent.slot == self.slot && self.number < sent.number)
    }
}

impl Scale {
    /// The number that asks for the page that starts at `start`.
    pub fn number_of(self, start: u64) -> Option<u64> {
        match self.counter? {
            Counter::Offset(first) => Some(start.saturating_add(first)),
            Counter::Page(first) => {
                start.is_multiple_of(self.stride).then(|| (start / self.stride).saturating_add(first))
            }
        }
    }
}

/// Where a request's page would start, before there is one.
pub fn start_of(request: &Request, scale: Scale) -> Option<u64> {
    let asked = Asked::of(request)?;
    Some(extent(request, &Page::default(), &Contract::default(), Some(scale), None).start).filter(|_| asked.number > 0)
}

/// The number with which a request like this one asks for the page that starts at `start`.
pub fn number_for(request: &Request, scale: Scale, start: u64) -> Option<u64> {
    extent(request, &Page::default(), &Contract::default(), Some(scale), None).scale.number_of(start)
}

/// Whether the page that starts at `start` is the one that this request asked for, or an earlier one.
pub fn is_asked_again(request: &Request, scale: Scale, start: u64) -> bool {
    Asked::of(request).zip(scale.number_of(start)).is_some_and(|(asked, number)| number <= asked.number)
}

/// `known` is the chain's scale, and `next` the page's link if that is numbered.
pub fn extent(
    request: &Request,
    page: &Page,
    contract: &Contract,
    known: Option<Scale>,
    next: Option<&Asked>,
) -> Extent {
    let records = page.records.len() as u64;
    let asked = Asked::of(request);
    let previous = Asked::of_link(request, page.link(Word::Previous));
    let echoed = contract.counter().zip(page.position);
    let shown = echoed
        .map(|(counter, _)| counter)
        .or([&asked.as_ref(), &next, &previous.as_ref()].into_iter().find_map(|each| each.map(|each| each.counter)));
    let Some(mut counter) = shown.or(contract.counter()) else {
        let scale = Scale { counter: None, asked_size: request.size(), stride: records.max(1) };
        return Extent { scale, start: 0, end: scale.stride, linked: None, is_last: None, slot: None };
    };
    let same_kind = |other: &Counter| std::mem::discriminant(other) == std::mem::discriminant(&counter);
    let number_in = |each: Option<&Asked>| each.filter(|each| same_kind(&each.counter)).map(|each| each.number);
    let (sent, next_number, previous_number) =
        (number_in(asked.as_ref()), number_in(next), number_in(previous.as_ref()));
    let last_number = number_in(Asked::of_link(request, page.link(Word::Last)).as_ref());
    let settled = known.and_then(|known| known.counter).filter(same_kind);
    let declared = contract.counter().filter(same_kind);
    let slot = [asked.as_ref(), next]
        .into_iter()
        .flatten()
        .find(|each| same_kind(&each.counter))
        .map(|each| each.slot.clone());
    counter = settled.or(declared).unwrap_or(counter);
    let mut number = echoed.map(|(_, number)| number).or(sent);

    let (scale, start, end, linked, is_last);
    match counter {
        Counter::Offset(first) => {
            let first = if settled.is_some() { first } else { first.min(number.unwrap_or(first)) };
            scale = Scale { counter: Some(Counter::Offset(first)), asked_size: request.size(), stride: records.max(1) };
            start = number.unwrap_or(first).saturating_sub(first).min(FARTHEST);
            end = start + records;
            linked = next_number.map(|next| next.saturating_sub(first).min(FARTHEST));
            is_last = last_number.map(|last| number.unwrap_or(first) >= last);
        }
        Counter::Page(mut first) => {
            // `page=last`
            number = number.or(previous_number
                .filter(|_| request.in_role(Role::is_position).is_some())
                .map(|page| page.saturating_add(1)));
            if settled.is_none() {
                first = match (number, next_number, previous_number) {
                    // Many APIs that count from 1 serve their first page for 0.
                    (Some(0), Some(2), _) => 1,
                    (Some(0), ..) | (None, Some(1), _) | (_, _, Some(0))
                        if declared.is_none() || contract.is_detected() =>
                    {
                        0
                    }
                    _ => first,
                };
            }
            let index = number.unwrap_or(first).saturating_sub(first);
            let stride = stride(request, page, known, next, index);
            scale = Scale { counter: Some(Counter::Page(first)), asked_size: request.size(), stride };
            start = index.saturating_mul(stride).min(FARTHEST);
            end = start + stride;
            linked = next_number.map(|next| next.saturating_sub(first).saturating_mul(stride).min(FARTHEST));
            let by_count = page.pages.map(|pages| index.saturating_add(1) >= pages);
            is_last = by_count.or(last_number.map(|last| index.saturating_add(first) >= last));
        }
    }
    Extent {
        scale,
        start,
        end,
        linked,
        is_last,
        slot: slot.or(contract.send.first().filter(|_| declared.is_some()).cloned()),
    }
}

/// The size of this list's pages. An API may lower the size that was asked for without a word,
/// which the first page then shows.
fn stride(request: &Request, page: &Page, known: Option<Scale>, next: Option<&Asked>, index: u64) -> u64 {
    let (records, asked) = (page.records.len() as u64, request.size());
    let linked = next.and_then(|next| next.size).filter(|size| Some(*size) != asked);
    let stride = match known.filter(|known| known.asked_size == asked) {
        Some(known) if index > 0 => known.stride,
        _ if index == 0 => page.page_size.or(linked).filter(|size| *size >= records).unwrap_or(if records > 0 {
            records
        } else {
            asked.unwrap_or(1)
        }),
        _ => {
            let total = page.total.filter(|total| total.kind != TotalKind::Floor).map(|total| total.value);
            let before = total.filter(|_| next.is_none()).map(|total| total.saturating_sub(records));
            // On a last page, some APIs echo the page's own size.
            let echoed = page
                .page_size
                .filter(|size| *size != records || asked.is_none_or(|asked| *size < asked && next.is_some()));
            let as_last = before
                .filter(|before| before.is_multiple_of(index) && before / index >= records)
                .map(|before| before / index);
            echoed
                .filter(|size| *size != records)
                .or(echoed.and(as_last))
                .or(echoed)
                .or(asked)
                .or(linked)
                .or(as_last)
                .unwrap_or(records)
        }
    };
    stride.clamp(1, 1 << 30)
}
