//! What `tools/list` has told of each tool.

use std::sync::Arc;

use dashmap::DashMap;

use super::schema;
use crate::config::values::NoteMode;
use crate::contract::request::{Place, Slot};
use crate::contract::vocabulary::{self, Role};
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
    pub takes_note: bool,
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
            let names = properties.into_iter().flat_map(Value::children).map(Value::name_text);
            let mut arguments: Vec<_> = names.filter(|name| name.len() <= MAX_NAME_BYTES).collect();
            // Those that may be a position are the ones to keep.
            arguments.sort_by_key(|name| !vocabulary::role(name, "1").is_position());
            arguments.truncate(MAX_ARGUMENTS);
            if self.0.len() >= MAX_TOOLS {
                self.0.clear();
            }
            self.0.insert(key(call, &name), Arc::new(Tool { arguments, takes_note: room.is_some() }));
            edits.extend(room.into_iter().flatten());
        }
        edits
    }
}

impl Tool {
    /// Detection guesses the argument for the next page from the page's own names. The tool has said what it takes.
    pub fn correct(&self, contract: &mut Arc<Contract>) {
        if contract.send.iter().any(|slot| self.arguments.contains(&slot.name)) {
            return;
        }
        let fits = |name: &&String| match (&contract.next, vocabulary::role(name, "1")) {
            (Some(Next::Counter(Counter::Page(_))), role) => matches!(role, Role::Page { .. }),
            (Some(Next::Counter(Counter::Offset(_))), role) => matches!(role, Role::Offset { .. }),
            // With a number, `since` would pass for a token.
            (Some(Next::Token(_)), _) => vocabulary::role(name, "") == Role::Token && *name != "last",
            _ => false,
        };
        if let Some(name) = self.arguments.iter().find(fits).cloned() {
            Arc::make_mut(contract).send = Many::one(Slot { place: Place::Body, name });
        }
    }
}

fn key(call: &Call, tool: &str) -> u64 {
    let endpoint = call.target.split('?').next().unwrap_or_default().trim_end_matches('/');
    hash::then(hash::then(call.route.key, endpoint), tool)
}
