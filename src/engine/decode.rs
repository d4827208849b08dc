//! Undoes a page's content coding, within a limit.

use std::io::Read;

use bytes::Bytes;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use super::budget::Budget;

const MAX_CODINGS: usize = 2;

/// `None` if the coding is unknown or broken, or the page is larger than `max_bytes`.
pub fn decode(headers: &HeaderMap, sent: &Bytes, max_bytes: u64, budget: Budget) -> Option<Bytes> {
    let mut page = sent.clone();
    let lines = headers.get_all(CONTENT_ENCODING).iter().rev();
    for (done, coding) in lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).enumerate() {
        let coded = &page[..];
        let decoder: Box<dyn Read> = match &*coding.trim_ascii().to_ascii_lowercase() {
            _ if done >= MAX_CODINGS => return None,
            b"identity" | b"" => continue,
            b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(coded)),
            // RFC 9110, 8.4.1.2: some servers leave out the zlib wrapper.
            b"deflate" if coded.first().is_some_and(|method| method & 0x0F == 8) => Box::new(ZlibDecoder::new(coded)),
            b"deflate" => Box::new(DeflateDecoder::new(coded)),
            b"br" => Box::new(brotli_decompressor::Decompressor::new(coded, 8192)),
            b"zstd" => Box::new(zstd::Decoder::with_buffer(coded).ok()?),
            _ => return None,
        };
        let mut decoded = Vec::with_capacity((coded.len() * 4).min(max_bytes as usize));
        decoder
            .take(max_bytes.saturating_add(1))
            .read_to_end(&mut decoded)
            .ok()
            .filter(|length| *length as u64 <= max_bytes)?;
        decoded.shrink_to_fit();
        page = budget.admit(decoded)?;
    }
    Some(page)
}
