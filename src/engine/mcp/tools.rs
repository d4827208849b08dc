//! What `tools/list` has told of each tool.

use std::sync::Arc;

use dashmap::DashMap;

use super::schema;
use crate::config::values::NoteMode;
use crate::contract::request::{Place, Slot};
use crate::contract::vocabulary::{self, Plain, Role};
use crate::contract::{Contract, Counter, Many, Next};
use crate::engine::call::Call;
use crate::hash;
use crate::scan::{Kind, Splice, Value};

/// Over all servers. Past this, all are forgotten and learned anew.
const MAX_TOOLS: usize = 10_000;
const MAX_ARGUMENTS: usize = 32;
const MAX_NAME_BYTES: usize = 48;

#[derive(Default)]
pub struct Tools(DashMap<u64, Arc<Tool>, foldhash::fast::RandomState>);

pub struct Tool {
    arguments: Vec<String>,
    /// Its output schema, as clients are given it, allows the note.
    takes_note: bool,
    /// The credential to which it was listed.
    listed_to: u64,
}

impl Tools {
    pub fn get(&self, call: &Call, name: &str) -> Option<Arc<Tool>> {
        self.0.get(&key(call, name)).map(|tool| tool.clone())
    }

    /// Gives the edits that make room for the note in the schemas of the tools that are configured to get one.
    pub fn learn(&self, call: &Call, tools: Value, may_edit: bool) -> Vec<Splice> {
        let mut edits = Vec::new();
        for tool in tools.children() {
            let Some(name) = tool.get("name").map(Value::text) else { continue };
            let widens = may_edit && call.policy_for_tool(&name).settings.note != NoteMode::Off;
            let schema = tool.get("outputSchema").filter(|schema| schema.kind() != Kind::Null);
            let room = schema.map_or(Some(Vec::new()), schema::make_room).filter(|edits| widens || edits.is_empty());
            let properties = tool.get("inputSchema").and_then(|schema| schema.get("properties"));
            // An `after` that takes a date is no cursor.
            let is_a_date =
                |argument: &Value| argument.get("format").is_some_and(|format| format.text().starts_with("date"));
            let names =
                properties.into_iter().flat_map(Value::children).filter(|each| !is_a_date(each)).map(Value::name_text);
            let mut arguments: Vec<_> = names.filter(|name| name.len() <= MAX_NAME_BYTES).collect();
            // The likeliest positions first.
            arguments.sort_by_key(|name| {
                (!vocabulary::role(name, "1").is_position(), !vocabulary::names_a_token(&Plain::new(name)))
            });
            arguments.truncate(MAX_ARGUMENTS);
            if self.0.len() >= MAX_TOOLS {
                self.0.clear();
            }
            self.0.insert(
                key(call, &name),
                Arc::new(Tool { arguments, takes_note: room.is_some(), listed_to: call.identity.owner.caller }),
            );
            edits.extend(room.into_iter().flatten());
        }
        edits
    }
}

impl Tool {
    /// Also of a member of an argument, such as `params.cursor`.
    pub fn takes(&self, argument: &str) -> bool {
        self.arguments.iter().any(|name| name == argument || Some(&**name) == argument.split('.').next())
    }

    /// Another credential may have been given another schema, which was widened too only if the note is configured.
    pub fn takes_note(&self, call: &Call) -> bool {
        self.takes_note && (call.settings().note != NoteMode::Off || self.listed_to == call.identity.owner.caller)
    }

    /// Detection guesses the argument for the next page from the page's own names. The tool has said what it takes.
    pub fn correct(&self, contract: &mut Arc<Contract>) {
        if contract.send.iter().any(|slot| self.takes(&slot.name)) {
            return;
        }
        let only_has_a_total = contract.next_url.is_empty() && !contract.total.is_empty();
        // With a number, `since` would pass for a token.
        let role =
            |name: &str| vocabulary::role(name, if matches!(contract.next, Some(Next::Token(_))) { "" } else { "1" });
        let fitting = |name: &String| match (&contract.next, role(name)) {
            (Some(next @ Next::Counter(Counter::Page(_))), Role::Page { .. })
            | (Some(next @ Next::Counter(Counter::Offset(_))), Role::Offset { .. }) => Some(next.clone()),
            (Some(next @ Next::Token(_)), Role::Token) if name != "last" => Some(next.clone()),
            (None, Role::Page { .. }) if only_has_a_total && name == "page" => Some(Next::Counter(Counter::Page(1))),
            (None, Role::Offset { first }) if only_has_a_total && vocabulary::role(name, "") == role(name) => {
                Some(Next::Counter(Counter::Offset(first)))
            }
            _ => None,
        };
        if let Some((name, next)) = self.arguments.iter().find_map(|name| Some((name.clone(), fitting(name)?))) {
            let contract = Arc::make_mut(contract);
            (contract.next, contract.send) = (Some(next), Many::one(Slot { place: Place::Body, name }));
        }
    }
}

fn key(call: &Call, tool: &str) -> u64 {
    let (path, query) = call.target.split_once('?').unwrap_or((&call.target, ""));
    // Rules may widen a schema for one client and not for another.
    let client = if call.route.rules.iter().any(|rule| rule.client.is_some()) { &*call.identity.client } else { "" };
    [path.trim_end_matches('/'), query, client, tool].into_iter().fold(call.route.key, hash::then)
}
