//! Searches through JSON 64 bytes at a time. They follow strings and brackets, and check nothing else.

use wide::u8x16;

use super::MAX_VALUES;
use super::vectors::{BLOCK, Search, Vectors};

/// `{` and `}` lie this far after `[` and `]`.
const CURLY: u8 = b'{' - b'[';
/// A closing bracket lies this far after its opening one, which alone has this bit.
const CLOSING: u8 = b']' - b'[';

/// The offset of the quote that closes a string, in text from its inside on. `None` at an escape.
#[inline(always)]
pub fn plain_string_len(text: &[u8]) -> Option<usize> {
    let (lanes, rest) = text.as_chunks::<16>();
    let in_lanes = lanes.iter().enumerate().find_map(|(index, lane)| {
        let bytes = u8x16::from_array(*lane);
        let stops = (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        (stops != 0).then(|| index * 16 + stops.trailing_zeros() as usize)
    });
    let stop = in_lanes.or_else(|| Some(lanes.len() * 16 + rest.iter().position(|byte| b"\"\\".contains(byte))?))?;
    (text[stop] == b'"').then_some(stop)
}

/// Like `plain_string_len`, for any string.
#[derive(Clone, Copy)]
pub struct StringLen<'a>(pub &'a [u8]);

impl Search for StringLen<'_> {
    type Found = Option<usize>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Option<usize> {
        let (mut blocks, mut strings) = (Blocks::of(self.0), Strings::default());
        while let Some((at, block)) = blocks.next() {
            let quotes = strings.quotes(vectors, block);
            if quotes != 0 {
                return Some(at + quotes.trailing_zeros() as usize);
            }
        }
        None
    }
}

/// The offset just past the array or object that the text starts with, if it closes.
#[derive(Clone, Copy)]
pub struct ContainerLen<'a>(pub &'a [u8]);

impl Search for ContainerLen<'_> {
    type Found = Option<usize>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Option<usize> {
        let (mut blocks, mut strings, mut depth) = (Blocks::of(self.0), Strings::default(), 0_usize);
        while let Some((at, block)) = blocks.next() {
            let (_, inside) = strings.cover(vectors, block);
            let mut brackets = vectors.find(block, b'[', CURLY | CLOSING) & !inside;
            while brackets != 0 {
                let offset = brackets.trailing_zeros() as usize;
                depth = deepened(depth, block[offset]);
                if depth == 0 {
                    return Some(at + offset + 1);
                }
                brackets &= brackets - 1;
            }
        }
        None
    }
}

/// The offsets just past each array and object directly inside the array that the text starts with.
/// There may be more after those, and there are fewer if the array is malformed or too large.
#[derive(Clone, Copy)]
pub struct ElementEnds<'a>(pub &'a [u8]);

impl Search for ElementEnds<'_> {
    type Found = Vec<u32>;

    /// Where brackets lie cannot be predicted, so they are listed without a branch and counted in a second loop.
    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Vec<u32> {
        const LISTED_AT_ONCE: usize = 4;
        const BATCH: usize = 128;
        let (text, mut blocks, mut strings) = (self.0, Blocks::of(self.0), Strings::default());
        let (mut listed, mut count) = ([0_u32; 256], 0);
        let (mut ends, mut depth, mut next_count) = (Vec::new(), 0_usize, 0);
        while let Some((at, block)) = blocks.next() {
            let (_, inside) = strings.cover(vectors, block);
            let mut brackets = vectors.find(block, b'[', CURLY | CLOSING) & !inside;
            let mut slot = count;
            count += brackets.count_ones() as usize;
            loop {
                for _ in 0..LISTED_AT_ONCE {
                    listed[slot % 256] = (at as u32).wrapping_add(brackets.trailing_zeros());
                    (slot, brackets) = (slot + 1, brackets & brackets.wrapping_sub(1));
                }
                if brackets == 0 {
                    break;
                }
            }
            // Counting whenever the distance has doubled keeps a short array from reading far past its end.
            if count < BATCH && at < next_count && at + BLOCK < text.len() {
                continue;
            }
            let mut kept = 0;
            for index in 0..std::mem::take(&mut count) {
                let bracket = listed[index % 256];
                let before = depth;
                depth = deepened(depth, text[bracket as usize]);
                if depth == 0 {
                    break;
                }
                listed[kept % 256] = bracket + 1;
                kept += usize::from((depth == 1) & (before == 2));
            }
            ends.extend_from_slice(&listed[..kept]);
            if depth == 0 || ends.len() > MAX_VALUES {
                break;
            }
            next_count = 4 * (at + BLOCK);
        }
        ends
    }
}

/// The offset of the opening quote of the first member with this name, written without escapes, of the
/// object that is the whole text.
#[derive(Clone, Copy)]
pub struct MemberStart<'a> {
    pub object: &'a [u8],
    pub name: &'a [u8],
}

impl Search for MemberStart<'_> {
    type Found = Option<usize>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Option<usize> {
        let (mut blocks, mut strings, mut depth) = (Blocks::of(self.object), Strings::default(), 0_u32);
        let initial = self.name.first().copied().unwrap_or(b'"');
        while let Some((at, block)) = blocks.next() {
            let (quotes, inside) = strings.cover(vectors, block);
            let (opens, closes) =
                (vectors.find(block, b'[', CURLY) & !inside, vectors.find(block, b']', CURLY) & !inside);
            let depth_after =
                |bits: u64| depth.wrapping_add((opens & bits).count_ones()).wrapping_sub((closes & bits).count_ones());
            // What follows a block's last byte is not known here.
            let mut starts = quotes & inside & (vectors.find(block, initial, 0) >> 1 | 1 << 63);
            while starts != 0 {
                let start = at + starts.trailing_zeros() as usize;
                if depth_after(starts ^ (starts - 1)) == 1 && is_member(&self.object[start + 1..], self.name) {
                    return Some(start);
                }
                starts &= starts - 1;
            }
            depth = depth_after(u64::MAX);
        }
        None
    }
}

fn is_member(text: &[u8], name: &[u8]) -> bool {
    let after = text.strip_prefix(name).and_then(|rest| rest.strip_prefix(b"\""));
    after.is_some_and(|after| after.trim_ascii_start().starts_with(b":"))
}

#[inline(always)]
fn deepened(depth: usize, bracket: u8) -> usize {
    depth.wrapping_add(usize::from(bracket & CLOSING)).wrapping_sub(1)
}

/// A text's blocks with their offsets, the last filled up with spaces.
struct Blocks<'a> {
    text: &'a [u8],
    at: usize,
    last: [u8; BLOCK],
}

impl<'a> Blocks<'a> {
    #[inline(always)]
    fn of(text: &'a [u8]) -> Self {
        Self { text, at: 0, last: [b' '; BLOCK] }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, &[u8; BLOCK])> {
        let at = self.at;
        self.at += BLOCK;
        if let Some((block, rest)) = self.text.split_first_chunk() {
            self.text = rest;
            return Some((at, block));
        }
        let rest = std::mem::take(&mut self.text);
        self.last[..rest.len()].copy_from_slice(rest);
        (!rest.is_empty()).then_some((at, &self.last))
    }
}

/// What one block hands on to the next about strings.
#[derive(Default)]
struct Strings {
    /// All ones if it ended inside a string.
    is_inside: u64,
    /// One if it ended with a backslash that escapes the next block's first byte.
    escapes_next: u64,
}

impl Strings {
    /// The block's quotes, and the bytes from each opening one up to its closing one.
    #[inline(always)]
    fn cover(&mut self, vectors: impl Vectors, block: &[u8; BLOCK]) -> (u64, u64) {
        let quotes = self.quotes(vectors, block);
        let inside = vectors.parity(quotes) ^ self.is_inside;
        self.is_inside = (inside >> 63).wrapping_neg();
        (quotes, inside)
    }

    /// The quotes that do not come after an odd number of backslashes.
    #[inline(always)]
    fn quotes(&mut self, vectors: impl Vectors, block: &[u8; BLOCK]) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        let carried = self.escapes_next;
        let backslashes = vectors.find(block, b'\\', 0) & !carried;
        let follows_backslash = backslashes << 1 | carried;
        // In a run that starts on an even bit, the odd bits are escaped. Adding the first bit of each
        // other run clears that run, which leaves a mask of the first kind.
        let (even_runs, overflows) = backslashes.overflowing_add(backslashes & !follows_backslash & !EVEN);
        self.escapes_next = u64::from(overflows);
        vectors.find(block, b'"', 0) & !((EVEN ^ even_runs << 1) & follows_backslash)
    }
}
