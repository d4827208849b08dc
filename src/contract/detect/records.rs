//! Which array holds the records, and whether the body is a list at all.

use http::Method;

use super::clues::Clues;
use crate::contract::Contract;
use crate::contract::path::{Path, Step};
use crate::contract::request::Request;
use crate::contract::response::Response;
use crate::contract::survey::{Pile, Survey};
use crate::contract::vocabulary::{self, Plain, Word};
use crate::scan::{Format, Kind, Value};

/// The likeliest records of a body.
pub struct Found<'a> {
    /// `None` if the body has no array, as an empty page may not.
    pub path: Option<Path>,
    pub level: usize,
    pub name: Plain,
    pub count: u64,
    holder: Option<Value<'a>>,
    first: Option<Value<'a>>,
}

impl Found<'_> {
    /// Whether a value is inside the records.
    pub fn holds(&self, value: Value) -> bool {
        self.holder.is_some_and(|holder| holder.span().contains(value.span()))
    }
}

pub fn find<'a>(request: &Request, response: &Response<'a>, survey: &Survey<'a>) -> Option<Found<'a>> {
    let root = response.body?;
    let whole = |holder: Value<'a>, path, level| Found {
        path: Some(path),
        level,
        name: Plain::new(holder.name()),
        count: holder.children().count() as u64,
        holder: Some(holder),
        first: holder.children().next(),
    };
    if root.kind() == Kind::Array {
        return Some(whole(root, Path::default(), 0));
    }
    let endpoint = endpoint_name(request);
    let candidates = survey.piles.iter().filter(|pile| can_be_records(**pile, request, survey));
    let best = candidates.rev().max_by_key(|pile| rank(**pile, &endpoint, survey));
    if let Some(map) = map_of_records(root).filter(|map| best.is_none_or(|pile| map.span().contains(pile.value.span())))
    {
        return Some(whole(map, Path::member(map.name_text()).then(Step::Members), 0));
    }
    Some(match best {
        Some(&pile) => Found {
            path: Some(survey.path_of_pile(pile)),
            level: pile.level,
            name: Plain::new(pile.value.name()),
            count: pile.count as u64,
            holder: Some(pile.value),
            first: pile.first,
        },
        None => {
            let level = survey
                .signs
                .iter()
                .find(|sign| sign.word == Word::Next)
                .map_or(0, |sign| survey.levels[sign.level].owner);
            Found { path: None, level, name: Plain::new(""), count: 0, holder: None, first: None }
        }
    })
}

/// The only member of the root, if it is an object of several objects: records keyed by their ids.
fn map_of_records(root: Value) -> Option<Value> {
    let mut holders =
        root.children().filter(|member| member.is_container() && !vocabulary::is_metadata(&Plain::new(member.name())));
    let map = holders.next().filter(|map| map.kind() == Kind::Object && map.format() == Format::Json)?;
    let names = |record: Value| record.children().next().map(|first| first.name_text());
    let first = names(map.children().next()?);
    let alike = map.children().all(|record| record.kind() == Kind::Object && names(record) == first);
    (holders.next().is_none() && alike && map.children().nth(1).is_some()).then_some(map)
}

fn endpoint_name(request: &Request) -> Plain {
    let last = request.path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default();
    Plain::new(last.split('.').next().unwrap_or_default())
}

fn can_be_records(pile: Pile, request: &Request, survey: &Survey) -> bool {
    let level = &survey.levels[pile.level];
    let mut around = survey.lineage(pile.level).skip(1).map(|level| &survey.levels[level]);
    let inside_a_thing = request.graphql.is_none() && around.any(|level| level.is_entity || level.strangers > 4);
    let inside_a_record = survey.piles.iter().any(|outer| {
        outer.value.format() == Format::Xml && outer.count > 1 && outer.value.span().contains(level.value.span())
    });
    level.owner == pile.level && !inside_a_thing && !inside_a_record && !is_xml_wrapper(pile)
}

/// `<Blobs>` around each `<Blob>`.
fn is_xml_wrapper(pile: Pile) -> bool {
    let mut elements = pile.value.children().filter(|child| child.kind() == Kind::Object);
    pile.value.format() == Format::Xml
        && pile.count == 1
        && elements
            .next()
            .is_some_and(|first| pile.value.children().all(|child| child.name() == first.name() || continues(child)))
}

fn continues(member: Value) -> bool {
    vocabulary::word(&Plain::new(member.name())).is_some_and(Word::is_about_paging)
}

fn rank(pile: Pile, endpoint: &str, survey: &Survey) -> impl Ord + use<> {
    let name = Plain::new(pile.value.name());
    let level = &survey.levels[pile.level];
    let paged =
        survey.signs.iter().any(|sign| survey.levels[sign.level].owner == pile.level && sign.word.is_about_paging());
    let counted = level.strangers > 0
        && level.value.children().take(64).any(|member| total_named_after(&name, &Plain::new(member.name())).is_some());
    let named = counted || vocabulary::is_collection(&name) || *name == *endpoint;
    let structured = pile.first.is_some_and(Value::is_container);
    let depth = survey.lineage(pile.level).count();
    (paged, named, structured, std::cmp::Reverse(depth), pile.count, pile.value.span().range().len())
}

pub fn total_named_after(collection: &str, name: &str) -> Option<Word> {
    let singular = collection.strip_suffix('s').unwrap_or(collection);
    let rest = name
        .strip_prefix("total")
        .map(|rest| rest.strip_suffix("count").unwrap_or(rest))
        .or(name.strip_suffix("total"));
    let counted = |rest: &str| !collection.is_empty() && (rest == collection || rest == singular);
    rest.filter(|rest| counted(rest))
        .map(|_| Word::Total)
        .or(name.strip_suffix("count").filter(|rest| counted(rest)).map(|_| Word::Count))
}

/// Weighs the signs of paging against the signs of a single thing that happens to hold an array.
pub fn is_list(request: &Request, survey: &Survey, clues: &Clues, found: &Found, contract: &Contract) -> bool {
    let reads = request.reads();
    if !reads && *request.method != Method::POST {
        return false;
    }
    let headers_page = [Word::Next, Word::Previous, Word::Last, Word::Total, Word::Pages]
        .into_iter()
        .any(|word| clues.with(word).any(|clue| clue.is_in_a_header()));
    let Some(level) = survey.levels.get(found.level) else {
        return found.path.is_some() && (reads || headers_page || request.has_paging_parameter());
    };
    let says_list = clues.with(Word::Kind).any(|clue| clue.fact.text().to_ascii_lowercase().ends_with("list"));
    let named = vocabulary::is_collection(&found.name) || *found.name == *endpoint_name(request);
    let is_thing = level.is_entity && request.graphql.is_none() && !says_list;
    let pages_in_words = clues
        .with(Word::Next)
        .any(|clue| !matches!(&*clue.plain_name(), "next" | "nexturl" | "nextlink" | "nextid" | "href"));
    let flags_more = !contract.more.is_empty();
    let counts_pages = !contract.pages.is_empty() && !contract.position.is_empty();
    let continues = !contract.next_url.is_empty() || contract.next.is_some();

    if found.path.is_none() {
        let empty = clues.number(Word::Total).or(clues.number(Word::Count)).is_some_and(|(_, total)| total == 0);
        let bare = !is_thing && level.strangers <= 1 && (reads || request.has_paging_parameter());
        let holds_nothing = survey.levels.iter().all(|level| !level.is_entity || says_list);
        return bare
            && holds_nothing
            && (pages_in_words || flags_more || (empty || says_list) && level.strangers == 0 && !level.has_money);
    }
    if headers_page || (pages_in_words || flags_more || counts_pages) && (named || !is_thing) {
        return true;
    }
    if is_thing || level.has_money || !reads && !request.has_paging_parameter() && !continues {
        return false;
    }
    if continues && level.strangers <= 4 {
        return true;
    }
    let addresses_one =
        request.path.rsplit('/').find(|segment| !segment.is_empty()).is_some_and(vocabulary::is_id_segment);
    let line_items = found.first.is_some_and(|first| first.get("quantity").or(first.get("qty")).is_some());
    let paged = request.has_paging_parameter();
    if !contract.total.is_empty() {
        let counts_them = clues.number(Word::Total).is_some_and(|(_, total)| total == found.count);
        return paged || (!addresses_one || counts_them) && !line_items && level.strangers <= if named { 3 } else { 1 };
    }
    let arrays = survey.piles.iter().filter(|pile| pile.level == found.level).count();
    let strangers: usize = survey.lineage(found.level).map(|level| survey.levels[level].strangers).sum();
    let objects = survey
        .levels
        .iter()
        .enumerate()
        .filter(|(index, each)| each.owner == *index && !found.holds(each.value))
        .count();
    let alone = arrays == 1 && objects == survey.lineage(found.level).count();
    let priced = clues.with(Word::Total).any(|clue| clue.fact.kind() != Kind::Null);
    !priced
        && (named && (paged || !addresses_one) && strangers <= 2
            || alone && strangers == 0
            || alone && paged && strangers <= 2)
}
