//! Which array holds the records.

use crate::contract::path::{Path, Step};
use crate::contract::request::{Place, Request};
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
    pub first: Option<Value<'a>>,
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
        count: holder.len() as u64,
        holder: Some(holder),
        first: holder.children().next(),
    };
    if root.kind() == Kind::Array {
        return Some(whole(root, Path::default(), 0));
    }
    let mut candidates = survey.piles.iter().filter(|pile| can_be_records(**pile, request, survey));
    let best = if survey.piles.len() > 1 {
        candidates.rev().max_by_key(|pile| rank(**pile, request, survey))
    } else {
        candidates.next()
    };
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
            let first_of = |word| survey.signs.iter().find(|sign| sign.word == word);
            let sign = [Word::Next, Word::HasMore].into_iter().find_map(first_of);
            let level = sign.map(|sign| survey.levels[sign.level].owner).or_else(|| level_of_null_records(survey));
            let level = level.unwrap_or(0);
            Found { path: None, level, name: Plain::new(""), count: 0, holder: None, first: None }
        }
    })
}

fn level_of_null_records(survey: &Survey) -> Option<usize> {
    let is_null_records =
        |member: Value| member.kind() == Kind::Null && vocabulary::is_collection(&Plain::new(member.name()));
    survey.levels.iter().find(|level| level.value.children().any(is_null_records)).map(|level| level.owner)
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

pub fn last_segment<'a>(request: &Request<'a>) -> &'a str {
    request.path.rsplit('/').find(|segment| !segment.is_empty()).unwrap_or_default()
}

/// Whether the request calls its records this: `issues` in `/issues.json`, `/issues/search` and the tool `list_issues`.
pub fn asks_for(name: &str, request: &Request) -> bool {
    if let Some(tool) = request.dialect.operation {
        return !name.is_empty() && Plain::new(tool).contains(name);
    }
    let mut names = request.path.rsplit('/').filter_map(|segment| segment.split('.').next());
    *Plain::new(names.find(|name| !matches!(*name, "" | "search" | "list" | "query")).unwrap_or_default()) == *name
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

/// `<Blobs>` around each `<Blob>`, or a result around its `<IsTruncated>`.
fn is_xml_wrapper(pile: Pile) -> bool {
    if pile.value.format() != Format::Xml || pile.count > 1 {
        return false;
    }
    let members = || pile.value.children();
    let is_flag_or_token = |member: Value| {
        let name = Plain::new(member.name());
        vocabulary::word(&name)
            .is_some_and(|word| word == Word::HasMore || word == Word::Next && vocabulary::names_a_token(&name))
    };
    let first = members().find(|child| child.kind() == Kind::Object);
    first.is_some_and(|first| members().all(|child| child.name() == first.name() || continues(child)))
        || members().any(is_flag_or_token)
}

fn continues(member: Value) -> bool {
    vocabulary::word(&Plain::new(member.name())).is_some_and(Word::is_about_paging)
}

/// `events` in answer to `FilterLogEvents`.
fn ends_the_operation(name: &str, request: &Request) -> bool {
    let operation = request.sent(Place::Header, "x-amz-target").and_then(|target| target.rsplit('.').next());
    !name.is_empty() && operation.is_some_and(|operation| Plain::new(operation).ends_with(name))
}

fn rank(pile: Pile, request: &Request, survey: &Survey) -> impl Ord + use<> {
    let name = Plain::new(pile.value.name());
    let level = &survey.levels[pile.level];
    let paged =
        survey.signs.iter().any(|sign| survey.levels[sign.level].owner == pile.level && sign.word.is_about_paging());
    // Of lists side by side, a finished one must not speak for the response.
    let goes_on = survey.signs.iter().any(|sign| survey.levels[sign.level].owner == pile.level && sign.promises_more());
    let counted = level.strangers > 0
        && level.may_count
        && level
            .value
            .children()
            .take(64)
            .any(|member| vocabulary::total_named_after(&name, &Plain::new(member.name())).is_some());
    let named =
        counted || vocabulary::is_collection(&name) || asks_for(&name, request) || ends_the_operation(&name, request);
    let structured = pile.first.is_some_and(Value::is_container);
    let depth = survey.lineage(pile.level).count();
    let fits = request.size().is_none_or(|limit| pile.count as u64 <= limit);
    (paged, goes_on, named, structured, fits, std::cmp::Reverse(depth), pile.count, pile.value.span().range().len())
}
