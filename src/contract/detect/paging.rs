//! Turns an exchange's clues into a contract's continuation, end and total.

use super::clues::{Clue, Clues};
use super::records::Found;
use crate::contract::condition::{Condition, Test};
use crate::contract::path::{Path, Step};
use crate::contract::request::{Parameter, Place, Request, Slot};
use crate::contract::selector::Selector;
use crate::contract::vocabulary::{self, Role, Word};
use crate::contract::{Contract, Counter, Many, Next, TotalKind, relay};
use crate::scan::Kind;

pub fn describe(request: &Request, clues: &Clues, found: &Found) -> Contract {
    let mut contract = Contract { name: Contract::DETECTED.to_owned(), ..Contract::default() };
    let one = |clue: Option<&Clue>| clue.map(|clue| clues.selector(clue)).into_iter().collect::<Many<_>>();
    let numbered = |word| one(clues.number(word).map(|(clue, _)| clue));
    let flags = |word| clues.with(word).filter(|clue| clue.fact.truth().is_some());

    contract.next_url =
        clues.with(Word::Next).filter(|clue| is_link(clue, request)).map(|clue| clues.selector(clue)).collect();
    let mut other_links = [Word::Previous, Word::First, Word::Last].into_iter().flat_map(|word| clues.with(word));
    if contract.next_url.is_empty() && other_links.any(Clue::is_link_header) {
        contract.next_url = Many::one(Selector::Link("next".into(), None));
    }
    contract.more = one(flags(Word::HasMore).next());
    // Alone, `done` speaks of a job.
    let has_other_paging = [Word::Next, Word::Cursor, Word::Total, Word::Count, Word::Offset, Word::Page]
        .into_iter()
        .any(|word| clues.with(word).next().is_some());
    let is_last = flags(Word::IsLast)
        .filter(|clue| has_other_paging || &*clue.plain_name() != "done")
        .chain(flags(Word::Last).filter(|clue| clue.fact.kind() == Kind::Bool));
    contract.end = is_last.map(|clue| Condition::new(clues.selector(clue), Test::Equals("true".into()))).collect();
    contract.page_size = one(page_size(clues).map(|(clue, _)| clue));
    contract.pages = one(clues.with(Word::Pages).find(|clue| is_a_real_count(clue, found)));
    if contract.pages.is_empty() && clues.number(Word::Page).is_some() {
        contract.pages = numbered(Word::Last);
    }

    let counter = counter(request, clues, found);
    if let Some(token) = token(request, clues, found, counter.is_some()) {
        contract.send = token_slot(request, token, found).into_iter().collect();
        contract.next = Some(Next::Token(one(Some(token))));
    } else if let Some(counter) = counter {
        contract.position = numbered(if matches!(counter, Counter::Page(_)) { Word::Page } else { Word::Offset });
        contract.send = counter_slot(request, clues, found, counter).into_iter().collect();
        contract.next = Some(Next::Counter(counter));
        // A next number that is absent or null ends the list, as a link would.
        let is_number =
            |clue: &&Clue| contract.next_url.is_empty() && (clue.fact.number().is_some() || clue.fact.is_blank());
        let next = clues.with(Word::Next).find(is_number);
        contract.end.0.extend(next.map(|clue| Condition::new(clues.selector(clue), Test::Empty)));
    }
    describe_total(&mut contract, clues, found);
    contract
}

/// Zero beside some records means that the API did not count.
fn is_a_real_count(clue: &Clue, found: &Found) -> bool {
    clue.fact.number().is_some_and(|number| number > 0 || found.count == 0)
}

/// A bare `size` may count something else, so any other word for it comes first.
fn page_size<'c>(clues: &'c Clues) -> Option<(&'c Clue<'c>, u64)> {
    let sizes = clues.with(Word::Size).filter_map(|clue| Some((clue, clue.fact.number()?)));
    sizes.min_by_key(|(clue, _)| &*clue.plain_name() == "size")
}

fn is_link(clue: &Clue, request: &Request) -> bool {
    let name = clue.plain_name();
    matches!(clue.fact.kind(), Kind::String | Kind::Null)
        && !vocabulary::names_a_token(&name)
        && (vocabulary::names_a_link(&name) || vocabulary::looks_like_a_link(&clue.fact.text(), request.path))
}

/// Whether a clue holds the next page's number or offset rather than a token.
fn next_number(clue: &Clue, clues: &Clues, request: &Request, found: &Found) -> Option<Counter> {
    let next = clue.fact.number().filter(|_| !is_link(clue, request))?;
    let name = clue.plain_name();
    let sent = |wanted: fn(Role) -> bool| request.in_role(wanted).and_then(|parameter| parameter.number());
    let page = clues.number(Word::Page).map(|(_, page)| page).or(sent(|role| matches!(role, Role::Page { .. })));
    let offset = sent(|role| matches!(role, Role::Offset { .. })).unwrap_or(0);
    let opaque = vocabulary::names_a_token(&name);
    if !opaque
        && (name.ends_with("page") || name.ends_with("number") || clues.number(Word::Pages).is_some())
        && next == page.unwrap_or(1).saturating_add(1)
    {
        return Some(Counter::Page(page.unwrap_or(1).min(1)));
    }
    let follows =
        [Some(found.count), request.size()].into_iter().flatten().any(|step| next == offset.saturating_add(step));
    (follows && ["offset", "skip", "start"].iter().any(|part| name.ends_with(part))).then_some(Counter::Offset(0))
}

/// The numbering that the response shows.
fn counter(request: &Request, clues: &Clues, found: &Found) -> Option<Counter> {
    let sent = request.in_role(Role::is_numbered);
    let asked_by_offset = sent.is_some_and(|sent| matches!(sent.role, Role::Offset { .. }));
    let page = clues.number(Word::Page).map(|(_, page)| {
        let is_default = sent.is_none() || page == 0;
        Counter::Page(if is_default { page.min(1) } else { 1 })
    });
    let offset = echoed_offset(sent, clues, found);
    let by_page_count = || {
        let first = sent.and_then(Parameter::number).unwrap_or(1).min(1);
        clues.number(Word::Pages).filter(|_| !asked_by_offset).map(|_| Counter::Page(first))
    };
    let echoed = if asked_by_offset { offset.or(page) } else { page.or(offset) };
    echoed
        .or_else(|| clues.with(Word::Next).find_map(|clue| next_number(clue, clues, request, found)))
        .or_else(by_page_count)
}

/// The counter, if the response's offset is this page's own and not the one to send next.
fn echoed_offset(sent: Option<&Parameter>, clues: &Clues, found: &Found) -> Option<Counter> {
    let (clue, echoed) = clues.number(Word::Offset)?;
    if let Some(sent @ Parameter { role: Role::Offset { first }, .. }) = sent {
        let is_the_next = found.count > 0 && echoed == sent.number()?.saturating_add(found.count);
        return (!is_the_next).then_some(Counter::Offset(echoed.min(*first)));
    }
    let counts_from_one = echoed == 1 && (found.count > 1 || &*clue.plain_name() == "startindex");
    (echoed == 0 || counts_from_one).then_some(Counter::Offset(echoed))
}

/// The best of the clues that can be a token. One that is called "next" rules out the others.
fn token<'c>(request: &Request, clues: &'c Clues, found: &Found, numbered: bool) -> Option<&'c Clue<'c>> {
    let is_opaque = |clue: &&Clue| {
        !is_link(clue, request) && clue.fact.kind() != Kind::Bool && next_number(clue, clues, request, found).is_none()
    };
    let named_next = || clues.with(Word::Next).filter(is_opaque);
    let live = named_next().find(|clue| is_set(clue) && !(numbered && may_be_a_page_number(clue)));
    let spent = || named_next().find(|clue| !numbered && clue.fact.is_blank());
    let cursor = || live_cursor(request, clues, found).filter(|_| named_next().next().is_none());
    live.or_else(spent).or_else(cursor).or_else(|| offset_to_send(clues).filter(|_| !numbered))
}

fn is_set(clue: &Clue) -> bool {
    !clue.fact.is_blank() && clue.fact.kind() != Kind::Bool
}

fn may_be_a_page_number(clue: &Clue) -> bool {
    clue.fact.number().is_some_and(|number| number < 1 << 20) && !clue.plain_name().contains("cursor")
}

/// A cursor at the page's edge promises more only where the page is full and nothing else could say so.
fn live_cursor<'c>(request: &Request, clues: &'c Clues, found: &Found) -> Option<&'c Clue<'c>> {
    let is_full = request.size().map_or(vocabulary::is_usual_page_size(found.count), |size| size <= found.count);
    let has = |word| clues.with(word).next().is_some();
    let trusts_an_edge = has(Word::HasMore) || is_full && !has(Word::Next);
    clues.with(Word::Cursor).find(|clue| is_set(clue) && (trusts_an_edge || !clues.marks_an_edge(clue)))
}

/// An offset that is no position on a counter is what to send next.
fn offset_to_send<'c>(clues: &'c Clues) -> Option<&'c Clue<'c>> {
    let flags_more = clues.with(Word::HasMore).next().is_some();
    clues.with(Word::Offset).find(|clue| {
        is_set(clue)
            && clue.is_in_body()
            && clue.plain_name().ends_with("offset")
            && (flags_more || clue.fact.number().is_none())
    })
}

/// Where a request of this kind takes its parameters.
fn slot(request: &Request, found: &Found, name: &str) -> Slot {
    let beside = request.in_role(|role| role == Role::Size).filter(|size| size.place != Place::Header);
    match (beside, request.graphql, &found.path) {
        (Some(size), ..) => {
            // `page[limit]` goes with `page[offset]`, and `page.limit` with `page.cursor`.
            let holder = size.name.rfind(['[', '.']).map_or("", |at| &size.name[..=at]);
            Slot { place: size.place, name: format!("{holder}{name}{}", if holder.ends_with('[') { "]" } else { "" }) }
        }
        (None, Some(_), Some(path)) => {
            let field =
                relay::field_name(&Path(path.0.split_last().map_or(&[][..] as &[Step], |(_, field)| field).to_vec()));
            Slot { place: Place::Argument, name: format!("{field}.{name}") }
        }
        _ => Slot {
            place: if request.method == http::Method::GET { Place::Query } else { Place::Body },
            name: name.to_owned(),
        },
    }
}

fn counter_slot(request: &Request, clues: &Clues, found: &Found, counter: Counter) -> Option<Slot> {
    let is_page = matches!(counter, Counter::Page(_));
    if let Some(sent) = request.in_role(|role| role.is_numbered() && matches!(role, Role::Page { .. }) == is_page) {
        return Some(sent.slot());
    }
    let echo = clues.number(if is_page { Word::Page } else { Word::Offset }).filter(|(clue, _)| clue.is_in_body());
    let echoed = echo.map(|(clue, _)| String::from_utf8_lossy(&clue.name));
    let name = echoed.filter(|name| vocabulary::role(name, "1").is_numbered() && !name.starts_with("current"));
    Some(slot(request, found, name.as_deref().unwrap_or(if is_page { "page" } else { "offset" })))
}

/// Where the token goes back, if the request or the token's own name tells.
fn token_slot(request: &Request, token: &Clue, found: &Found) -> Option<Slot> {
    if let Some(sent) = request.parameters.iter().find(|parameter| parameter.role == Role::Token) {
        return Some(sent.slot());
    }
    let name = String::from_utf8_lossy(&token.name);
    if !token.is_in_body() {
        return vocabulary::is_token_header(&name)
            .then(|| Slot { place: Place::Header, name: name.into() })
            .filter(|slot| !slot.name.contains("next"));
    }
    let rest = name
        .get(..4)
        .filter(|start| start.eq_ignore_ascii_case("next"))
        .map(|_| name[4..].trim_start_matches(['_', '-']));
    let name = match rest {
        None => name.to_string(),
        Some(rest) if rest.eq_ignore_ascii_case("token") => name.to_string(),
        // `nextPageToken` goes back as `pageToken`, and `NextMarker` as `Marker`.
        Some(rest) if name.starts_with('n') => rest.get(..1)?.to_ascii_lowercase() + rest.get(1..)?,
        Some(rest) => rest.to_owned(),
    };
    let role = vocabulary::role(&name, "token");
    let is_sure = role == Role::Token && !matches!(&*vocabulary::Plain::new(&name), "page" | "endcursor");
    is_sure.then(|| slot(request, found, &name))
}

fn describe_total(contract: &mut Contract, clues: &Clues, found: &Found) {
    let pages = !contract.next_url.is_empty()
        || contract.next.is_some()
        || !contract.more.is_empty()
        || !contract.end.is_empty();
    // Without other signs of paging, a total size is one in bytes.
    let counts = clues.with(Word::Count).filter(|clue| pages || &*clue.plain_name() != "totalsize");
    let is_number = |clue: &&Clue| is_a_real_count(clue, found);
    // Beside the size of the whole table, the filtered count is the list's.
    let stated = clues.with(Word::Total).filter(is_number).min_by_key(|clue| !clue.plain_name().contains("filter"));
    let counted = || counts.filter(is_number).max_by_key(|clue| clue.fact.number());
    let Some(total) = stated.or_else(counted).or_else(|| size_of_the_list(clues).filter(|_| pages)) else { return };
    contract.total = Many::one(clues.selector(total));
    let is_whole = &*total.plain_name() == "totalsize" || !contract.pages.is_empty() && &*total.plain_name() != "count";
    if total.word == Word::Count && !is_whole {
        contract.total_kind = TotalKind::Unproven;
    }
    let when = |word, value: &str| -> Many<Condition> {
        clues.with(word).map(|clue| Condition::new(clues.selector(clue), Test::Equals(value.into()))).collect()
    };
    contract.floor = when(Word::Relation, "gte");
    contract.estimate = when(Word::Inexact, "true");
    contract.estimate.0.extend(when(Word::Exact, "false").0);
}

/// A `size` larger than the page size beside it.
fn size_of_the_list<'c>(clues: &'c Clues) -> Option<&'c Clue<'c>> {
    let (_, page_size) = page_size(clues)?;
    clues.with(Word::Size).find(|clue| &*clue.plain_name() == "size" && clue.fact.number() > Some(page_size))
}
