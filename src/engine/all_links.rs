//! `--links all`: every link to the upstream in a JSON body, for SDKs that build addresses from answers.

use http::{Method, Response, StatusCode};

use super::Engine;
use super::body::Body;
use super::call::Call;
use super::hold::{Held, format_of};
use super::problem::Problem;
use super::rewrite::{self, Edits, pointed_at_proxy};
use crate::contract::response;
use crate::scan::{Format, Splice, splice};

impl Engine {
    pub(super) async fn point_all_links(&self, call: &Call<'_>, response: Response<Body>) -> Response<Body> {
        let (mut head, body) = response.into_parts();
        Edits::of_link_headers(call, &response::Response::new(&head.headers, None).links)
            .apply_to_headers(&mut head.headers);
        let is_whole = call.head.method != Method::HEAD
            && !matches!(head.status, StatusCode::PARTIAL_CONTENT | StatusCode::NOT_MODIFIED);
        if !is_whole
            || format_of(&head.headers) != Some(Format::Json)
            || rewrite::is_sealed(&head.headers)
            || head.extensions.get::<Unheld>().is_some()
        {
            return Response::from_parts(head, body);
        }
        let (sent, trailers) = match call.hold_page(body).await {
            Ok(Held::Whole(sent, trailers)) => (sent, trailers),
            Ok(Held::Passed(body) | Held::Stream(body)) => return Response::from_parts(head, body),
            Err(error) => return Problem::Upstream(error.into()).response(),
        };
        let edited = call.decode(&head.headers, &sent).and_then(|text| {
            let edits = edits(call, &text);
            (!edits.is_empty()).then(|| splice(&text, edits))
        });
        let Some(edited) = edited else { return Response::from_parts(head, Body::from(sent).with_trailers(trailers)) };
        rewrite::describe_edited(&mut head.headers, &edited);
        Response::from_parts(head, call.budget.admit_anyway(edited).into())
    }
}

/// Marks a response that was already let through unread, so that it is not held a second time.
#[derive(Clone, Copy)]
pub struct Unheld;

/// A quote before `http` opens a string unless it is escaped, since no string ends just before a letter.
fn edits(call: &Call, text: &[u8]) -> Vec<Splice> {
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
