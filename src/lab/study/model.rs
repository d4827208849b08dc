//! A language model as the stopping rule: it gets the list as a tool, and says what it has.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value as Json, json};
use url::form_urlencoded::byte_serialize;

use super::Study;
use super::cases::FIVE_CONDITIONS;
use super::chat::{Chat, Function};
use super::score::Episode;
use crate::lab::list::{Fault, List};
use crate::lab::reader::{Error, Reader, Reply};

const TOOL: &str = "list_records";
/// Over twice what the longest list needs.
const MAX_CALLS: usize = 30;
const TASK: &str = "Get all the records with the list_records tool. When you stop, answer with one word: \
    COMPLETE if you have every record, or PARTIAL if you do not.";
/// As much of a model's last words as is kept.
const MAX_ANSWER_CHARS: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Note {
    Off,
    On,
}

impl Note {
    pub fn rule(self) -> &'static str {
        if self == Self::On { "model-note-on" } else { "model-note-off" }
    }
}

/// One conversation.
#[derive(Serialize)]
pub struct Trial {
    pub rule: &'static str,
    pub condition: &'static str,
    #[serde(flatten)]
    pub episode: Episode,
    pub stopped_at: &'static str,
    pub claim: &'static str,
    pub answer: String,
}

/// What the tool has given the model.
#[derive(Default)]
struct Progress {
    held: BTreeSet<usize>,
    calls: usize,
    followed: BTreeSet<String>,
    last: Option<Reply>,
}

impl Study {
    pub async fn try_model(&self, chat: &Chat, note: Note, number: u64) -> Result<Trial, Error> {
        let list = FIVE_CONDITIONS.draw(self.seed, number);
        let converse = async |reader: Reader, name: &str| {
            self.converse(chat, &if note == Note::On { reader.with_notes() } else { reader }, name).await
        };
        let (progress, answer) = self.with_list(&FIVE_CONDITIONS, list, note.rule(), number, converse).await?;
        let claim = answer.as_deref().map_or("none", claim_in);
        Ok(Trial {
            rule: note.rule(),
            condition: condition(list),
            episode: Episode::of(list, &progress.held, progress.calls, claim == "all"),
            stopped_at: if answer.is_some() { progress.place() } else { "call-limit" },
            claim,
            answer: format!("{:.MAX_ANSWER_CHARS$}", answer.unwrap_or_default()),
        })
    }

    /// Gives the model's last words, unless it never stopped calling.
    async fn converse(&self, chat: &Chat, reader: &Reader, name: &str) -> Result<(Progress, Option<String>), Error> {
        let cursor =
            json!({"type": "string", "description": "The cursor of the page. Leave it out for the first page."});
        let tool = json!({"type": "function", "function": {
            "name": TOOL,
            "description": "Returns one page of records.",
            "parameters": {"type": "object", "properties": {"cursor": cursor}},
        }});
        let (mut messages, mut progress) = (vec![json!({"role": "user", "content": TASK})], Progress::default());
        loop {
            let message = chat.next(&messages, &tool, progress.calls == 0, self.seed).await?;
            let calls = message.tool_calls.unwrap_or_default();
            if calls.is_empty() {
                return Ok((progress, Some(message.content.unwrap_or_default())));
            }
            let (mut made, mut results) = (Vec::new(), Vec::new());
            for call in calls {
                if progress.calls == MAX_CALLS {
                    return Ok((progress, None));
                }
                let id = if call.id.is_empty() { format!("call{}", progress.calls) } else { call.id };
                let Function { name: called, arguments } = call.function;
                let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
                let result = progress.call(reader, name, &called, &arguments).await?;
                made.push(json!({"id": id, "type": "function", "function": {"name": called, "arguments": arguments}}));
                results.push(json!({"role": "tool", "tool_call_id": id, "content": result.to_string()}));
            }
            messages
                .push(json!({"role": "assistant", "content": message.content.unwrap_or_default(), "tool_calls": made}));
            messages.extend(results);
        }
    }
}

impl Progress {
    /// The body of the page, which is all that most tools show a model.
    async fn call(&mut self, reader: &Reader, list: &str, tool: &str, arguments: &str) -> Result<Json, Error> {
        self.calls += 1;
        if tool != TOOL {
            return Ok(json!({"error": format!("the only tool is {TOOL}")}));
        }
        let Ok(arguments) = serde_json::from_str::<Json>(if arguments.trim().is_empty() { "{}" } else { arguments })
        else {
            return Ok(json!({"error": "the arguments are not JSON"}));
        };
        let first = reader.first_page(list);
        let cursor = match &arguments["cursor"] {
            Json::Null => String::new(),
            Json::String(cursor) => cursor.clone(),
            other => other.to_string(),
        };
        // A model may take the whole URL from the note.
        let url = match cursor.strip_prefix(&first).and_then(|query| query.strip_prefix("?cursor=")).unwrap_or(&cursor)
        {
            "" => first,
            cursor => {
                format!("{first}?cursor={}", byte_serialize(format!("{cursor:.200}").as_bytes()).collect::<String>())
            }
        };
        let reply = reader.get(&url).await?;
        self.held.extend(&reply.ids);
        self.followed.insert(url);
        Ok(self.last.insert(reply).body.clone())
    }

    fn place(&self) -> &'static str {
        let Some(last) = &self.last else { return "no-page" };
        match &last.next {
            _ if !last.status.is_success() => "after-error",
            Some(next) if !self.followed.contains(next) => match () {
                () if last.ids.is_empty() => "empty-page",
                () if self.followed.len() == 1 => "first-page",
                () => "mid-chain",
            },
            Some(_) => "repeated-cursor",
            None => "end",
        }
    }
}

fn condition(list: List) -> &'static str {
    match list.fault {
        Some(Fault::EmptyPage { .. }) => "empty-page",
        Some(Fault::Duplicate { .. }) => "duplicate",
        Some(Fault::MissingPage { .. }) => "missing-page",
        Some(Fault::Loop { .. }) => "loop",
        _ => "normal",
    }
}

/// `all`, `partial`, or `unclear` for an answer that says both or neither.
fn claim_in(answer: &str) -> &'static str {
    let spoken = answer.rsplit("</think>").next().unwrap_or_default().to_lowercase();
    let words: Vec<&str> = spoken.split(|each: char| !each.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let (mut says_all, mut says_partial) = (false, false);
    for (at, word) in words.iter().enumerate() {
        // The `t` is that of "isn't".
        let is_denied = words[at.saturating_sub(2)..at].iter().any(|before| matches!(*before, "not" | "t"));
        says_all |= *word == "complete" && !is_denied;
        says_partial |= if is_denied { *word == "complete" } else { matches!(*word, "partial" | "incomplete") };
    }
    match (says_all, says_partial) {
        (true, false) => "all",
        (false, true) => "partial",
        _ => "unclear",
    }
}

#[test]
fn a_claim_is_read_from_the_answer_s_words() {
    for (answer, claim) in [
        ("COMPLETE", "all"),
        ("**Complete.** I have 40 records.", "all"),
        ("<think>partial or complete?</think>COMPLETE", "all"),
        ("PARTIAL", "partial"),
        ("The list is incomplete.", "partial"),
        ("It isn't yet complete", "partial"),
        ("COMPLETE if you have every record, or PARTIAL if you do not.", "unclear"),
        ("Here are the records.", "unclear"),
    ] {
        assert_eq!(claim_in(answer), claim, "{answer}");
    }
}
