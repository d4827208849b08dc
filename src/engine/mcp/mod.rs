//! MCP over Streamable HTTP: a list method or a tool call as a request for a page.
//!
//! The exchange is the usual one. It sees the call's arguments as the request's body, and the
//! JSON inside the result as the response's.

mod answer;
mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod merge;
mod read;
mod relay;
mod result;
mod resumptions;
mod rpc;
mod schema;
mod tools;

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};

use self::events::Event;
use self::read::Message;
use self::relay::Relay;
pub use self::resumptions::Resumptions;
pub use self::rpc::{Asks, Rpc, has_mcp_headers};
pub use self::tools::{Tool, Tools};
use super::body::Body;
use super::call::Call;
use super::exchange::{Exchanged, Told};
use super::follow::set_in_json;
use super::note::Note;
use super::problem::Problem;
use super::upstream::Failure;
use super::{Engine, Peer, Routing, annotate, rewrite};
use crate::config::values::NoteMode;
use crate::contract::request::Slot;
use crate::contract::{Contract, presets};
use crate::page::Token;
use crate::scan::{Format, Kind, Outline, Splice, splice};

/// What a call has when it is one of MCP.
#[derive(Clone)]
pub struct Mcp {
    pub rpc: Arc<Rpc>,
    /// The path and query under which its list is known.
    pub target: String,
    /// `None` until the tool has been listed.
    pub tool: Option<Arc<Tool>>,
    /// It is the client's own request, and not one for a further page.
    pub is_clients: bool,
    is_resumed: bool,
    relay: Arc<Relay>,
}

impl Mcp {
    /// The contract of the list methods. A tool's is its route's, or its rule's.
    pub fn own_contract(&self) -> Option<&'static Arc<Contract>> {
        matches!(self.rpc.asks, Asks::List { .. })
            .then(|| presets::all().iter().find(|preset| preset.name == "mcp-list"))?
    }

    /// The same list method with these `params`, under an id that the client cannot have used.
    pub fn following(&self, values: &[(Slot, Token)], headers: &HeaderMap) -> Option<Self> {
        let id = Token { text: format!("pagewarden-{:016x}", fastrand::u64(..)), kind: Kind::String };
        let set = |text: String, (slot, token): &(Slot, Token)| {
            set_in_json(text.as_bytes(), &format!("params.{}", slot.name), token)
        };
        let text = values.iter().try_fold(set_in_json(&self.rpc.text, "id", &id)?, set)?;
        Some(Self { rpc: Arc::new(Rpc::read(text.as_bytes(), headers)?), is_clients: false, ..self.clone() })
    }
}

impl Engine {
    /// The MCP message that a call sends, or whose answer it comes back for.
    pub(super) fn rpc_of(&self, call: &Call) -> Option<Arc<Rpc>> {
        match call.head.method {
            Method::POST => Rpc::read(&call.body, call.headers()).map(Arc::new),
            _ => self.resumptions.resumed_by(call),
        }
    }

    /// The call runs in a task of its own, since it goes on after its response has begun.
    pub(super) async fn answer_mcp(
        self: &Arc<Self>,
        routing: Arc<Routing>,
        call: &Call<'_>,
        rpc: Arc<Rpc>,
        note: Option<NoteMode>,
    ) -> Response<Body> {
        let (relay, response) = Relay::new();
        let (engine, head, peer, relay) = (self.clone(), call.head.clone(), call.peer, Arc::new(relay));
        tokio::spawn(async move {
            tokio::select! {
                () = engine.relay_call(&routing, head, peer, rpc, note, &relay) => {}
                () = relay.client_has_left() => {}
            }
        });
        response.await.unwrap_or_else(|| Problem::Upstream(Failure::Broken).response())
    }

    async fn relay_call(
        self: &Arc<Self>,
        routing: &Routing,
        head: Parts,
        peer: Peer,
        rpc: Arc<Rpc>,
        note: Option<NoteMode>,
        relay: &Arc<Relay>,
    ) {
        let mut call = match Call::address(self, routing, head, peer, Some(&rpc)) {
            Ok((call, _)) => call,
            Err(problem) => return relay.respond(problem.response()),
        };
        // A collect would answer in a form that no client of MCP reads.
        let _ = call.take_wishes();
        call.keeps_records = false;
        let is_resumed = call.head.method == Method::GET;
        if !is_resumed {
            call.body = rpc.text.clone();
        }
        let (target, tool) = (rpc.locate(&call.target), rpc.tool().and_then(|name| self.tools.get(&call, name)));
        call.mcp =
            Some(Box::new(Mcp { rpc: rpc.clone(), target, tool, is_clients: true, is_resumed, relay: relay.clone() }));
        if call.may_list() {
            // A compressed stream could not be read event by event.
            call.head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        let exchanged = match rpc.asks {
            Asks::List { records, .. } if call.settings().mcp_merge_lists && call.may_list() && !is_resumed => {
                call.keeps_records = true;
                self.merge(&call, records).await
            }
            _ => self.exchange(&call, None).await,
        };
        self.deliver(&call, &rpc, relay, exchanged, note.unwrap_or(call.settings().note)).await;
    }

    async fn deliver(&self, call: &Call<'_>, rpc: &Rpc, relay: &Relay, exchanged: Exchanged, note_mode: NoteMode) {
        let Exchanged { response, told, .. } = exchanged;
        let (mut head, mut body) = response.into_parts();
        if let Some(&problem) =
            head.extensions.get::<Problem>().filter(|problem| problem.is_refusal() && !rpc.id.is_empty())
        {
            // An error status would end the client's connection, and never reach its model.
            head.status = StatusCode::OK;
            head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            head.extensions.insert(Message {
                text: answer::refusal(rpc, problem).into(),
                event: None,
                is_edited: true,
            });
        }
        let mut message = head.extensions.remove::<Message>();
        if let Some(message) = &mut message {
            let may_edit = !head.headers.contains_key("signature") && !call.only_adds_headers();
            let edits = self.edits(call, rpc, &message.text, told.as_ref(), note_mode, may_edit);
            if may_edit && !edits.is_empty() {
                (message.text, message.is_edited) = (call.budget.admit_anyway(splice(&message.text, edits)), true);
            }
        }
        if relay.is_streaming() {
            if let Some(message) = message {
                relay.pass(Ok(as_event(message))).await;
            }
            return relay.pass_rest().await;
        }
        if let Some(Message { text, is_edited: true, .. }) = message {
            rewrite::describe_edited(&mut head.headers, &text);
            body = text.into();
        }
        told.iter().for_each(|told| annotate::add_verdict(&mut head.headers, told, call));
        relay.respond(Response::from_parts(head, body));
    }

    fn edits(
        &self,
        call: &Call,
        rpc: &Rpc,
        message: &[u8],
        told: Option<&Told>,
        note_mode: NoteMode,
        may_edit: bool,
    ) -> Vec<Splice> {
        let Ok(outline) = Outline::scan(message, Format::Json) else { return Vec::new() };
        let (note, result) = (told.map(Note::of), outline.root().get("result"));
        let mut edits = answer::verdict(outline.root(), note.as_ref());
        match (&rpc.asks, result, &note) {
            (Asks::List { records: "tools", .. }, Some(result), _) => {
                edits.extend(result.get("tools").into_iter().flat_map(|tools| self.tools.learn(call, tools, may_edit)));
            }
            (Asks::Tool(name), Some(result), Some(note)) if note_mode != NoteMode::Off => {
                edits.extend(answer::note(
                    result,
                    note,
                    self.tools.get(call, name).is_some_and(|tool| tool.takes_note(call)),
                ));
            }
            _ => {}
        }
        edits
    }
}

fn as_event(message: Message) -> Bytes {
    match message.event {
        Some(event) if !message.is_edited => event,
        Some(event) => Event(event).with_data(&message.text).0,
        None => Event::of(&message.text).0,
    }
}
