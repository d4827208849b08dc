//! A response as contracts see it.

use std::ops::Range;

use http::HeaderMap;
use http::header::{CONTENT_RANGE, LINK};

use crate::scan::Value;

pub struct Response<'a> {
    pub headers: &'a HeaderMap,
    pub links: Vec<HeaderLink<'a>>,
    /// `None` when the body could not be read.
    pub body: Option<Value<'a>>,
}

/// One link of a `Link` header (RFC 8288).
pub struct HeaderLink<'a> {
    pub target: &'a str,
    /// Which `Link` line it is on, and where on that line the target is.
    pub line: usize,
    pub range: Range<usize>,
    parameters: &'a str,
}

impl<'a> Response<'a> {
    pub fn new(headers: &'a HeaderMap, body: Option<Value<'a>>) -> Self {
        let mut links = Vec::new();
        for (line, value) in headers.get_all(LINK).iter().enumerate() {
            // A stray byte in a title must not hide the links before it.
            let text = value.as_bytes().utf8_chunks().next().map_or("", |chunk| chunk.valid());
            links.extend(parse_links(line, text));
        }
        Self { headers, links, body }
    }

    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn link(&self, relation: &str) -> Option<&HeaderLink<'a>> {
        self.links.iter().find(|link| link.relations().any(|each| each.eq_ignore_ascii_case(relation)))
    }

    /// The first position and the total of `items 0-24/319`. Either may be `*`.
    pub fn content_range(&self) -> Option<(&'a str, &'a str)> {
        let value = self.headers.get(CONTENT_RANGE)?.to_str().ok()?;
        if value.get(..5).is_some_and(|unit| unit.eq_ignore_ascii_case("bytes")) {
            return None;
        }
        let (range, total) = value.rsplit([' ', '=']).next()?.split_once('/')?;
        Some((range.split('-').next()?, total))
    }
}

impl<'a> HeaderLink<'a> {
    pub fn relations(&self) -> impl Iterator<Item = &'a str> {
        self.parameter("rel").unwrap_or_default().split_ascii_whitespace()
    }

    pub fn parameter(&self, name: &str) -> Option<&'a str> {
        self.parameters.split(outside_quotes(';')).find_map(|parameter| {
            let (key, value) = parameter.split_once('=')?;
            key.trim().eq_ignore_ascii_case(name).then(|| value.trim().trim_matches(['"', '\'']))
        })
    }
}

fn parse_links(line: usize, text: &str) -> impl Iterator<Item = HeaderLink<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].find('<')? + 1;
        let end = start + text[start..].find('>')?;
        at = text[end..].find(outside_quotes(',')).map_or(text.len(), |length| end + length);
        Some(HeaderLink { target: text[start..end].trim(), line, range: start..end, parameters: &text[end + 1..at] })
    })
}

/// A pattern that matches `separator` except inside a quoted string.
fn outside_quotes(separator: char) -> impl FnMut(char) -> bool {
    let (mut quoted, mut escaped) = (false, false);
    move |character| {
        quoted ^= character == '"' && !escaped;
        escaped = quoted && !escaped && character == '\\';
        character == separator && !quoted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_among_commas_quotes_and_several_relations() {
        let mut headers = HeaderMap::new();
        let first = r#"</a?x=1,2>; title="a, \"<b>\"; rel=next"; rel=self, </b>;REL="Next last""#;
        headers.append(LINK, first.parse().unwrap());
        headers.append(LINK, "</c>; rel=prev; results=\"false\"".parse().unwrap());
        let response = Response::new(&headers, None);
        assert_eq!(response.link("self").unwrap().target, "/a?x=1,2");
        assert_eq!(response.link("next").unwrap().target, "/b");
        assert_eq!(response.link("last").unwrap().target, "/b");
        assert_eq!(response.link("prev").unwrap().parameter("results"), Some("false"));
    }
}
