//! Skips JSON strings, arrays and objects 64 bytes at a time. The project's only `unsafe` code is here.
#![allow(unsafe_code)]

use wide::u8x16;

const BLOCK: usize = 64;

/// One bit for each byte of a block, the first byte lowest.
#[derive(Clone, Copy, Default)]
struct Masks {
    quotes: u64,
    backslashes: u64,
    opens: u64,
    closes: u64,
}

/// `[` and `{` differ only in this bit, as do `]` and `}`.
const BRACKET_FOLD: u8 = 0x20;

/// The offset just past the array or object that `text` starts with, if it closes.
pub fn container_len(text: &[u8]) -> Option<usize> {
    skip::<CONTAINER>(text)
}

/// The offset just past the quote that closes the string which `text` is the inside of.
pub fn string_len(text: &[u8]) -> Option<usize> {
    skip::<STRING>(text)
}

/// Like `string_len`, and quicker, but `None` at the first escape.
#[inline]
pub fn plain_string_len(text: &[u8]) -> Option<usize> {
    let (lanes, rest) = text.as_chunks::<16>();
    let in_lanes = lanes.iter().enumerate().find_map(|(index, lane)| {
        let bytes = u8x16::from_array(*lane);
        let stops = (bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        (stops != 0).then(|| index * 16 + stops.trailing_zeros() as usize)
    });
    let stop = in_lanes.or_else(|| Some(lanes.len() * 16 + rest.iter().position(|byte| b"\"\\".contains(byte))?))?;
    (text[stop] == b'"').then_some(stop + 1)
}

const CONTAINER: bool = false;
const STRING: bool = true;

fn skip<const WHAT: bool>(text: &[u8]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { avx2::skip::<WHAT>(text) };
    }
    skip_portably::<WHAT>(text)
}

/// SSE2 on x86-64, NEON on AArch64, and plain integers elsewhere.
fn skip_portably<const WHAT: bool>(text: &[u8]) -> Option<usize> {
    walk::<WHAT>(text, |block| {
        let mut masks = Masks::default();
        for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let bytes = u8x16::from_array(*lane);
            let folded = bytes | u8x16::splat(BRACKET_FOLD);
            let bits = |of: u8x16, byte| u64::from(of.simd_eq(u8x16::splat(byte)).to_bitmask()) << (16 * index);
            masks.quotes |= bits(bytes, b'"');
            masks.backslashes |= bits(bytes, b'\\');
            masks.opens |= bits(folded, b'{');
            masks.closes |= bits(folded, b'}');
        }
        masks
    })
}

/// The portable path, which tests and fuzzers compare with the chosen one.
#[cfg(any(test, fuzzing))]
pub fn portable_container_len(text: &[u8]) -> Option<usize> {
    skip_portably::<CONTAINER>(text)
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_or_si256, _mm256_set1_epi8};

    use super::{BLOCK, BRACKET_FOLD, Masks, walk};

    #[target_feature(enable = "avx2,bmi1,popcnt")]
    pub fn skip<const WHAT: bool>(text: &[u8]) -> Option<usize> {
        walk::<WHAT>(text, |block| {
            // SAFETY: both types are 64 bytes for which every bit pattern is valid.
            let bytes = unsafe { std::mem::transmute::<[u8; BLOCK], [__m256i; 2]>(*block) };
            let fold = _mm256_set1_epi8(BRACKET_FOLD as i8);
            let folded = [_mm256_or_si256(bytes[0], fold), _mm256_or_si256(bytes[1], fold)];
            Masks {
                quotes: bits(bytes, b'"'),
                backslashes: bits(bytes, b'\\'),
                opens: bits(folded, b'{'),
                closes: bits(folded, b'}'),
            }
        })
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn bits([low, high]: [__m256i; 2], byte: u8) -> u64 {
        let wanted = _mm256_set1_epi8(byte as i8);
        let half = |bytes| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, wanted)) as u32);
        half(low) | half(high) << 32
    }
}

// Inlined so that each caller's vector instructions are compiled into the loop.
#[inline(always)]
fn walk<const WHAT: bool>(text: &[u8], classify: impl Fn(&[u8; BLOCK]) -> Masks) -> Option<usize> {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut skipper = Skipper::default();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(end) = skipper.feed::<WHAT>(classify(block)) {
            return Some(index * BLOCK + end);
        }
    }
    let mut last = [b' '; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    skipper.feed::<WHAT>(classify(&last)).map(|end| blocks.len() * BLOCK + end)
}

#[derive(Default)]
struct Skipper {
    depth: u64,
    /// All ones if the last block ended inside a string.
    in_string: u64,
    /// One if the last block ended with a backslash that escapes this block's first byte.
    escapes_next: u64,
}

impl Skipper {
    /// The offset past the closing quote or the outermost closing bracket, if it is in this block.
    #[inline(always)]
    fn feed<const WHAT: bool>(&mut self, masks: Masks) -> Option<usize> {
        let mut strings = masks.quotes & !self.escaped(masks.backslashes);
        if WHAT == STRING {
            return (strings != 0).then(|| strings.trailing_zeros() as usize + 1);
        }
        for shift in [1, 2, 4, 8, 16, 32] {
            strings ^= strings << shift;
        }
        strings ^= self.in_string;
        self.in_string = (strings >> 63).wrapping_neg();

        let opens = masks.opens & !strings;
        let closes = masks.closes & !strings;
        if u64::from(closes.count_ones()) < self.depth {
            self.depth = self.depth + u64::from(opens.count_ones()) - u64::from(closes.count_ones());
            return None;
        }
        let mut brackets = opens | closes;
        while brackets != 0 {
            let at = brackets.trailing_zeros();
            self.depth = self.depth.wrapping_add((opens >> at & 1) * 2).wrapping_sub(1);
            if self.depth == 0 {
                return Some(at as usize + 1);
            }
            brackets &= brackets - 1;
        }
        None
    }

    /// The bytes that come after an odd number of backslashes.
    #[inline(always)]
    fn escaped(&mut self, backslashes: u64) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        if backslashes == 0 {
            return std::mem::take(&mut self.escapes_next);
        }
        let carried = self.escapes_next;
        let backslashes = backslashes & !carried;
        let starts = backslashes & !(backslashes << 1);
        // Adding a run's first bit to the run carries into the byte after it. The run's length
        // is odd when that byte and the run's start differ in parity.
        let after_even_start = backslashes.wrapping_add(starts & EVEN) & !backslashes;
        let (sum, overflows) = backslashes.overflowing_add(starts & !EVEN);
        self.escapes_next = u64::from(overflows);
        after_even_start & !EVEN | sum & !backslashes & EVEN | carried
    }
}
