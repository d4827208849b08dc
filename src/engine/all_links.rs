//! `--links all`: every link to the upstream in a JSON body, for SDKs that build addresses from answers.

use super::call::Call;
use super::rewrite::pointed_at_proxy;
use crate::scan::Splice;

/// A quote before `http` opens a string unless it is escaped, since no string ends just before a letter.
pub fn splices(call: &Call, text: &[u8]) -> Vec<Splice> {
    let request = call.request();
    let starts = memchr::memmem::find_iter(text, b"\"http").filter(|at| *at == 0 || text[at - 1] != b'\\');
    let edit = |start: usize| {
        let mut strings = serde_json::Deserializer::from_slice(&text[start..]).into_iter::<String>();
        let link = strings
            .next()?
            .ok()
            .filter(|link| link.contains("://") && !link.starts_with(&call.front.origin) && !link.contains(' '))?;
        let end = start + strings.byte_offset();
        let is_name = text[end..].trim_ascii_start().starts_with(b":");
        let pointed = pointed_at_proxy(call, &call.site().resolve(&link, &request))
            .filter(|pointed| !is_name && *pointed != link)?;
        // An SDK appends a path to a link that is only an origin.
        let pointed = if link.ends_with('/') { &pointed } else { pointed.strip_suffix('/').unwrap_or(&pointed) };
        Some(Splice { range: start..end, with: serde_json::Value::from(pointed).to_string() })
    };
    starts.filter_map(edit).collect()
}
