//! Where the page is in a server's answer.

use bytes::Bytes;

use super::rpc::{Asks, Rpc};
use crate::scan::{Format, Kind, Outline, Value};

/// Text blocks of one result that are searched for JSON.
const MAX_BLOCKS: usize = 8;

pub enum Answer {
    /// JSON that may be a page.
    Json(Bytes),
    /// An error, or a result without JSON.
    NoPage,
    /// The call is not over: the server asks for input, or hands out a task.
    Interim,
}

pub fn read(rpc: &Rpc, message: &Bytes) -> Answer {
    let Ok(outline) = Outline::scan(message, Format::Json) else { return Answer::NoPage };
    let Some(result) = outline.root().get("result").filter(|result| result.kind() == Kind::Object) else {
        return Answer::NoPage;
    };
    let is_task = result.get("task").is_some() && result.get("content").is_none();
    if is_task || result.get("resultType").is_some_and(|kind| kind.kind() == Kind::String && kind.text() != "complete")
    {
        return Answer::Interim;
    }
    let slice = |value: Value| message.slice(value.span().range());
    let page = match rpc.asks {
        Asks::List { .. } => Some(slice(result)),
        _ if result.get("isError").is_some_and(|flag| flag.raw() == b"true") => None,
        _ => match result.get("structuredContent").filter(|content| content.is_container() && !content.is_blank()) {
            Some(content) => wrapped_json(content).or(Some(slice(content))),
            None => result.get("content").and_then(json_in_blocks),
        },
    };
    page.map_or(Answer::NoPage, Answer::Json)
}

/// SDKs give a tool that returns a string the structured content `{"result": "…"}`.
fn wrapped_json(content: Value) -> Option<Bytes> {
    let only = content.children().next().filter(|_| content.kind() == Kind::Object && content.len() == 1)?;
    json_in(only)
}

fn json_in_blocks(content: Value) -> Option<Bytes> {
    let texts = content.children().filter_map(|block| block.get("text").or_else(|| block.get("resource")?.get("text")));
    texts.take(MAX_BLOCKS).find_map(json_in)
}

/// The JSON that a string is, or holds on lines of its own under a heading or inside a fence.
fn json_in(string: Value) -> Option<Bytes> {
    let text = Bytes::from(Some(string).filter(|string| string.kind() == Kind::String)?.text().into_owned());
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    let start: usize =
        lines.take_while(|line| !matches!(line.trim_ascii_start(), [b'{' | b'[', ..])).map(<[u8]>::len).sum();
    let json = text.slice(start..text.iter().rposition(|byte| b"}]".contains(byte)).filter(|end| *end > start)? + 1);
    Outline::scan(&json, Format::Json).is_ok().then_some(json)
}
