//! Turns an exchange's clues into a contract's continuation, end and total.

use super::clues::{Clue, Clues};
use super::records::Found;
use crate::contract::condition::{Condition, Test};
use crate::contract::path::{Path, Step};
use crate::contract::request::{Place, Request, Slot};
use crate::contract::selector::Selector;
use crate::contract::vocabulary::{self, Role, Word};
use crate::contract::{Contract, Counter, Many, Next, TotalKind, relay};
use crate::scan::Kind;

pub fn describe(request: &Request, clues: &Clues, found: &Found) -> Contract {
    let mut contract = Contract { name: Contract::DETECTED.to_owned(), ..Contract::default() };
    let one = |clue: Option<&Clue>| clue.map(|clue| clues.selector(clue)).into_iter().collect::<Many<_>>();
    let numbered = |word| one(clues.number(word).map(|(clue, _)| clue));
    let flags = |word| clues.with(word).filter(|clue| clue.fact.truth().is_some());

    contract.next_url = clues.with(Word::Next).filter(|clue| is_link(clue)).map(|clue| clues.selector(clue)).collect();
    let mut other_links = [Word::Previous, Word::First, Word::Last].into_iter().flat_map(|word| clues.with(word));
    if contract.next_url.is_empty() && other_links.any(Clue::is_link_header) {
        contract.next_url = Many::one(Selector::Link("next".into(), None));
    }
    contract.more = one(flags(Word::HasMore).next());
    let is_last = flags(Word::IsLast).chain(flags(Word::Last).filter(|clue| clue.fact.kind() == Kind::Bool));
    contract.end = is_last.map(|clue| Condition::new(clues.selector(clue), Test::Equals("true".into()))).collect();
    contract.page_size = numbered(Word::Size);
    contract.pages = numbered(Word::Pages);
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
    describe_total(&mut contract, clues);
    contract
}

fn is_link(clue: &Clue) -> bool {
    let name = clue.plain_name();
    let named = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if !matches!(clue.fact.kind(), Kind::String | Kind::Null) || vocabulary::names_a_token(&name) {
        return false;
    }
    let text = clue.fact.text();
    // A token in base 64 may start with a slash.
    let is_path = text.starts_with(['/', '\\']) && !text.contains('+') && !text.ends_with('=');
    named(&["url", "uri", "link", "href"]) || text.contains("://") || text.contains('?') || is_path
}

/// Whether a clue holds the next page's number or offset rather than a token.
fn next_number(clue: &Clue, clues: &Clues, request: &Request, found: &Found) -> Option<Counter> {
    let next = clue.fact.number().filter(|_| !is_link(clue))?;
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
    let page = clues.number(Word::Page).map(|(_, page)| {
        let is_default = sent.is_none() || page == 0;
        Counter::Page(if is_default { page.min(1) } else { 1 })
    });
    let offset = clues.number(Word::Offset).and_then(|(clue, echoed)| {
        match sent.filter(|sent| matches!(sent.role, Role::Offset { .. })) {
            Some(sent)
                if sent.number() != Some(echoed)
                    && echoed == sent.number()?.saturating_add(found.count)
                    && found.count > 0 =>
            {
                None
            }
            Some(sent) => {
                if let Role::Offset { first } = sent.role {
                    Some(Counter::Offset(first.min(echoed)))
                } else {
                    None
                }
            }
            None if echoed == 0 || echoed == 1 && (found.count > 1 || &*clue.plain_name() == "startindex") => {
                Some(Counter::Offset(echoed))
            }
            None => None,
        }
    });
    let asked_by_offset = sent.is_some_and(|sent| matches!(sent.role, Role::Offset { .. }));
    let shown = if asked_by_offset { offset.or(page) } else { page.or(offset) };
    shown.or_else(|| clues.with(Word::Next).find_map(|clue| next_number(clue, clues, request, found))).or_else(|| {
        clues
            .number(Word::Pages)
            .filter(|_| !asked_by_offset)
            .map(|_| Counter::Page(sent.and_then(|sent| sent.number()).unwrap_or(1).min(1)))
    })
}

/// The best of the clues that can be a token.
fn token<'c>(request: &Request, clues: &'c Clues, found: &Found, numbered: bool) -> Option<&'c Clue<'c>> {
    let is_token = |clue: &&Clue| {
        !is_link(clue) && clue.fact.kind() != Kind::Bool && next_number(clue, clues, request, found).is_none()
    };
    let named_next = || clues.with(Word::Next).filter(is_token);
    let set = |clue: &&Clue| !clue.fact.is_blank();
    let flags_more = clues.with(Word::HasMore).next().is_some();
    // An offset that is no position on a counter is what to send next.
    let offsets = clues.with(Word::Offset).filter(|clue| {
        !numbered
            && clue.is_in_body()
            && clue.plain_name().ends_with("offset")
            && (flags_more || clue.fact.number().is_none())
    });
    let is_page_number = |clue: &&Clue| {
        numbered && clue.fact.number().is_some_and(|number| number < 1 << 20) && !clue.plain_name().contains("cursor")
    };
    named_next()
        .filter(set)
        .find(|clue| !is_page_number(clue))
        .or_else(|| named_next().find(|clue| !numbered && clue.fact.is_blank()))
        .or_else(|| {
            clues
                .with(Word::Cursor)
                .filter(|_| named_next().next().is_none())
                .chain(offsets)
                .filter(set)
                .find(|clue| clue.fact.kind() != Kind::Bool)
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

fn describe_total(contract: &mut Contract, clues: &Clues) {
    let pages = !contract.next_url.is_empty()
        || contract.next.is_some()
        || !contract.more.is_empty()
        || !contract.end.is_empty();
    // Without other signs of paging, a total size is one in bytes.
    let counts = clues.with(Word::Count).filter(|clue| pages || &*clue.plain_name() != "totalsize");
    let is_number = |clue: &&Clue| clue.fact.number().is_some();
    let Some(total) =
        clues.with(Word::Total).find(is_number).or(counts.filter(is_number).max_by_key(|clue| clue.fact.number()))
    else {
        return;
    };
    contract.total = Many::one(clues.selector(total));
    let is_whole = &*total.plain_name() == "totalsize" || !contract.pages.is_empty() && &*total.plain_name() != "count";
    if total.word == Word::Count && !is_whole {
        contract.total_kind = TotalKind::Unproven;
    }
    let when = |word, value: &str| {
        clues.with(word).map(|clue| Condition::new(clues.selector(clue), Test::Equals(value.into()))).collect()
    };
    contract.floor = when(Word::Relation, "gte");
    contract.estimate = when(Word::Inexact, "true");
}
