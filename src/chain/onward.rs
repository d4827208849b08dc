//! Whether anything comes after a page.

use super::flags::End;
use super::numbering::Extent;
use super::reading::Onward;
use crate::contract::request::Request;
use crate::contract::vocabulary::is_usual_page_size;
use crate::contract::{Contract, Counter, Next, TotalKind};
use crate::page::Page;
use crate::page::origin::Target;

/// The smallest size to which APIs are known to lower a larger request.
const SMALLEST_CLAMP: u64 = 50;

pub fn onward(request: &Request, page: &Page, contract: &Contract, extent: Option<&Extent>, is_first: bool) -> Onward {
    let link = page.next_link();
    if page.ends {
        return Onward::End(End::Marker);
    }
    if page.more == Some(false) {
        return Onward::End(End::HasMoreFalse);
    }
    if let Some(Target::Foreign { .. }) = link {
        return Onward::Foreign;
    }
    if link.is_some() || !page.token.is_empty() || page.more == Some(true) {
        // Some APIs link on for ever, past the page that they themselves call the last.
        let is_done = |extent: &Extent| {
            extent.is_last == Some(true) && extent.linked.is_some() && reaches_total(page, extent) == Some(true)
        };
        return if page.more.is_none() && extent.is_some_and(is_done) {
            Onward::End(End::LastPage)
        } else {
            Onward::Next
        };
    }
    if page.unreadable {
        return Onward::Unknown;
    }
    if !contract.next_url.is_empty() || matches!(contract.next, Some(Next::Token(_) | Next::Parts(_))) {
        return Onward::End(End::NoContinuation);
    }
    by_the_numbers(request, page, contract, extent, is_first)
}

/// With no continuation and no end signal, only the counts are left to go by.
fn by_the_numbers(
    request: &Request,
    page: &Page,
    contract: &Contract,
    extent: Option<&Extent>,
    is_first: bool,
) -> Onward {
    let records = page.records.len() as u64;
    match extent.and_then(|extent| extent.is_last) {
        Some(true) => return Onward::End(End::LastPage),
        Some(false) => return Onward::Counted,
        None => {}
    }
    let reached = extent.and_then(|extent| reaches_total(page, extent));
    let counts_pages = extent.is_some_and(|extent| matches!(extent.scale.counter, Some(Counter::Page(_))));
    let limit = page.page_size.or(request.size());
    if records == 0 {
        return match reached {
            Some(false) if counts_pages || is_first && limit == Some(0) => Onward::Counted,
            Some(true) => Onward::End(End::TotalReached),
            _ if limit == Some(0) => Onward::AtLimit,
            None if is_first && contract.counter().is_none() => Onward::Unknown,
            _ => Onward::End(End::EmptyPage),
        };
    }
    let total = page.total.map(|total| total.value);
    match reached {
        Some(false) => Onward::Counted,
        Some(true)
            if is_first
                && contract.count.is_none()
                && total == Some(records)
                && may_be_cut_to(records, request, page, contract) =>
        {
            Onward::AtLimit
        }
        Some(true) => Onward::End(End::TotalReached),
        None if extent.is_none() && is_first && total.is_some_and(|total| total > records) => Onward::Counted,
        None if contract.counter().is_some() && (!contract.is_detected() || limit == Some(records)) => Onward::Counted,
        None if limit == Some(records) || page.page_size.is_none() && is_usual_page_size(records) => Onward::AtLimit,
        None if !is_first
            && extent.is_some_and(|extent| {
                extent.scale.asked_size.is_none() && counts_pages && extent.scale.stride == records
            }) =>
        {
            Onward::AtLimit
        }
        None => Onward::Unknown,
    }
}

/// `None` if the page's total cannot tell.
fn reaches_total(page: &Page, extent: &Extent) -> Option<bool> {
    let (total, records) = (page.total?, page.records.len() as u64);
    let mirrors = total.value == records && records > 0 && (extent.start > 0 || total.kind == TotalKind::Unproven);
    let reach = if records == 0 && extent.start == 0 { 0 } else { extent.end.max(extent.start + records) };
    match reach >= total.value {
        true if mirrors || total.kind == TotalKind::Floor => None,
        reached => Some(reached),
    }
}

/// Whether a lone page of this size may be all that a limit let through.
fn may_be_cut_to(records: u64, request: &Request, page: &Page, contract: &Contract) -> bool {
    let is_usual = contract.is_detected() && is_usual_page_size(records);
    match (page.page_size, request.size()) {
        (Some(applied), _) => applied == records,
        (None, Some(asked)) => asked == records || is_usual && records >= SMALLEST_CLAMP,
        (None, None) => is_usual,
    }
}
