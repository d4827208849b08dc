//! A page's paging links, and where each is written.

use std::ops::Range;

use super::Source;
use super::origin::Target;
use crate::contract::Contract;
use crate::contract::selector::{Exchange, Fact, Selector};
use crate::contract::vocabulary::{self, Plain, Word};
use crate::scan::{Kind, Value};

/// Paging links read from one response, past the contract's own.
const MAX_LINKS: usize = 64;

pub struct PagingLink<'a> {
    /// `Next`, `Previous`, `First` or `Last`.
    pub word: Word,
    pub target: Target,
    pub written: Written<'a>,
}

#[derive(Clone)]
pub enum Written<'a> {
    Body(Value<'a>),
    LinkHeader {
        line: usize,
        range: Range<usize>,
    },
    /// A header whose whole value is the link.
    Header(String),
    /// Somewhere that cannot be edited.
    Elsewhere,
}

impl PagingLink<'_> {
    pub fn text_in_body(&self) -> Option<String> {
        if let Written::Body(value) = self.written { Some(value.text().into_owned()) } else { None }
    }
}

/// The contract's next links first. Then the usual ones, which a client may follow whatever the
/// contract says.
pub fn gather<'a>(
    source: Source<'a>,
    contract: &Contract,
    exchange: Exchange<'a>,
    level: usize,
) -> Vec<PagingLink<'a>> {
    let mut links: Vec<PagingLink> = Vec::new();
    let link =
        |word, text: &str, written| PagingLink { word, target: source.site.resolve(text, source.request), written };
    for selector in contract.next_url.iter() {
        let Some(fact) = selector.find(exchange).filter(|fact| fact.kind() == Kind::String && !fact.is_blank()) else {
            continue;
        };
        let written = match (selector, &fact) {
            (Selector::Link(relation, None), _) if relation.eq_ignore_ascii_case("next") => continue,
            (Selector::Link(relation, None), _) => match source.response.link(relation) {
                Some(link) => Written::LinkHeader { line: link.line, range: link.range.clone() },
                None => continue,
            },
            (_, Fact::Body(value)) => Written::Body(*value),
            (Selector::Header(name, path), _) if path.0.is_empty() => Written::Header(name.clone()),
            _ => Written::Elsewhere,
        };
        links.push(link(Word::Next, &fact.text(), written));
    }
    let from_headers = source.response.links.iter().filter(|each| !each.target.is_empty()).filter_map(|each| {
        let words = each.relations().filter_map(|relation| vocabulary::word(&Plain::new(relation)));
        let word = words.filter(|word| is_paging_link(*word)).min_by_key(|word| *word != Word::Next)?;
        Some(link(word, each.target, Written::LinkHeader { line: each.line, range: each.range.clone() }))
    });
    links.extend(from_headers.take(MAX_LINKS));
    for sign in source
        .survey
        .signs_for(level)
        .filter(|sign| is_paging_link(sign.word) && sign.value.kind() == Kind::String)
        .take(MAX_LINKS)
    {
        let text = sign.value.text();
        let is_listed =
            |each: &PagingLink| matches!(each.written, Written::Body(value) if value.span() == sign.value.span());
        let name = || Plain::new(sign.value.name());
        let is_url = vocabulary::has_any(&text, &["://"])
            || text.starts_with(['/', '?']) && (text.contains('?') || !contract.next_url.is_empty());
        if is_url && !vocabulary::names_a_token(&name()) && !links.iter().any(is_listed) {
            links.push(link(sign.word, &text, Written::Body(sign.value)));
        }
    }
    links
}

fn is_paging_link(word: Word) -> bool {
    matches!(word, Word::Next | Word::Previous | Word::First | Word::Last)
}
