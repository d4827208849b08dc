//! Bytes to an [`Outline`]: a body's envelope and its array elements, with their byte ranges.
//!
//! The envelope is validated and indexed. Array elements are only delimited; a [`Value`] looks
//! inside one when asked to, so a page never becomes a tree.

mod blocks;
mod json;
mod splice;
mod value;
mod vectors;
mod xml;

pub use splice::{Splice, splice};
pub use value::Value;

/// Envelope values and array elements in one body. Each costs 28 bytes while the body is read.
pub const MAX_VALUES: usize = 2_000_000;

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Xml,
}

/// An XML element is an `Object` if it has child elements, and a `String` otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// Offsets fit, because `Outline::scan` takes no longer text.
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Key {
    span: Span,
    has_escape: bool,
}

impl Key {
    /// Whether it is this name, written without escapes.
    #[inline(always)]
    fn is(self, text: &[u8], name: &str) -> bool {
        let span = self.span.range();
        // Names are too short to be worth a call to compare them.
        span.end - span.start == name.len() && !self.has_escape && text[span].iter().eq(name.as_bytes())
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    /// The member's name without its quotes; empty for an array's element.
    key: Key,
    span: Span,
    kind: Kind,
    /// Whether the node's children follow it in the outline, or have to be scanned for.
    opened: bool,
    descendants: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    #[error("the body is malformed at byte {0}")]
    Malformed(usize),
    #[error("the body holds more than {MAX_VALUES} values")]
    TooLarge,
}

pub struct Outline<'a> {
    text: &'a [u8],
    format: Format,
    /// In document order, the root first.
    nodes: Vec<Node>,
}

impl<'a> Outline<'a> {
    pub fn scan(text: &'a [u8], format: Format) -> Result<Self, ScanError> {
        if u32::try_from(text.len()).is_err() {
            return Err(ScanError::TooLarge);
        }
        let nodes = match format {
            Format::Json => {
                json::scan(text, if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 })?
            }
            Format::Xml => xml::scan(text)?,
        };
        Ok(Self { text, format, nodes })
    }

    pub fn root(&self) -> Value<'_> {
        Value::indexed(self, 0)
    }
}

fn push(nodes: &mut Vec<Node>, node: Node) -> Result<usize, ScanError> {
    if nodes.len() >= MAX_VALUES {
        return Err(ScanError::TooLarge);
    }
    nodes.push(node);
    Ok(nodes.len() - 1)
}

/// Panics if the chosen vector instructions and the portable ones find different things in the text.
#[cfg(any(test, fuzzing))]
pub fn compare_vectors(text: &[u8]) {
    fn compare(search: impl vectors::Search<Found: PartialEq + std::fmt::Debug> + Copy) {
        assert_eq!(vectors::search(search), search.run(vectors::Portable));
    }
    compare(blocks::StringLen(text));
    compare(blocks::ContainerLen(text));
    compare(blocks::ElementEnds(text));
    compare(blocks::MemberStart { object: text, name: b"id" });
}

#[cfg(test)]
mod tests;
