//! The requests that the proxy makes itself, each a changed copy of a client's.

use http::header::{self, HeaderName, RANGE};
use http::{HeaderValue, Method};
use serde_json::Value as Json;

use super::call::Call;
use super::rewrite::encode_for_header;
use crate::chain::{Step, set_in_query};
use crate::contract::graphql::{self, Binding};
use crate::contract::request::{Place, Slot, is_form};
use crate::page::Token;
use crate::scan::{Format, Kind, Outline, Value};

impl Call<'_> {
    /// `None` if the request has no place for what the step sends.
    pub fn following(&self, step: &Step) -> Option<Self> {
        let mut next = self.clone();
        for name in [header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE, header::EXPECT, header::CONTENT_LENGTH] {
            next.head.headers.remove(name);
        }
        if let Some(mcp) = &mut next.mcp {
            let Step::Set(values) = step else { return None };
            **mcp = mcp.following(values, self.headers())?;
            next.body = mcp.rpc.text.clone();
            return Some(next);
        }
        match step {
            Step::Link(target) => next.follow_link(target),
            Step::Set(values) => values.iter().try_for_each(|(slot, token)| next.set(slot, token))?,
            Step::Afresh(target, values) => {
                next.target = encode_for_header(target).into_owned();
                next.body.clear();
                values.iter().try_for_each(|(slot, token)| next.set(slot, token))?;
                if !next.body.is_empty() {
                    next.head
                        .headers
                        .entry(header::CONTENT_TYPE)
                        .or_insert(HeaderValue::from_static("application/json"));
                }
            }
        }
        next.policy = next.route.policy_for(next.path(), &next.identity.client, None);
        Some(next)
    }

    fn follow_link(&mut self, target: &str) {
        let before = std::mem::replace(&mut self.target, encode_for_header(target).into_owned());
        // A POST that links to its own path is repeated there. Any other link is fetched.
        if before.split('?').next() != target.split('?').next() {
            self.head.method = Method::GET;
            self.body.clear();
        }
        // Links leave out a credential that was sent in the query.
        let sent = url::form_urlencoded::parse(before.split_once('?').unwrap_or_default().1.as_bytes());
        let dialect = self.dialect();
        for (name, value) in sent.filter(|(name, _)| dialect.is_secret(name)) {
            self.set_in_query(&name, &Token { text: value.into(), kind: Kind::String });
        }
    }

    /// A null token takes the parameter out.
    pub fn set(&mut self, slot: &Slot, token: &Token) -> Option<()> {
        match slot.place {
            Place::Query => self.set_in_query(&slot.name, token),
            Place::Header => self.set_header(slot.name.parse().ok()?, token)?,
            Place::Body if is_form(self.headers()) && !self.body.starts_with(b"{") => {
                self.body = set_in_query(str::from_utf8(&self.body).ok()?, &slot.name, token).into();
            }
            Place::Body => self.body = set_in_json(&self.body, &slot.name, token)?.into(),
            Place::Argument => self.set_argument(&slot.name, token)?,
        }
        Some(())
    }

    fn set_in_query(&mut self, name: &str, token: &Token) {
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let query = set_in_query(query, name, token);
        self.target = if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") };
    }

    fn set_header(&mut self, name: HeaderName, token: &Token) -> Option<()> {
        let mut value = token.text.clone();
        if token.kind == Kind::Null {
            self.head.headers.remove(name);
            return Some(());
        } else if name == RANGE {
            let (first, size) = (value.parse::<u64>().ok()?, self.request().size());
            let unit = self
                .headers()
                .get(RANGE)
                .and_then(|range| range.to_str().ok()?.split_inclusive('=').next())
                .filter(|unit| unit.ends_with('='));
            let last = size.map(|size| first.saturating_add(size.saturating_sub(1)).to_string());
            value = format!("{}{first}-{}", unit.unwrap_or_default(), last.unwrap_or_default());
        }
        self.head.headers.insert(name, HeaderValue::try_from(value).ok()?);
        Some(())
    }

    fn set_argument(&mut self, argument: &str, token: &Token) -> Option<()> {
        let place = if self.body.is_empty() { Place::Query } else { Place::Body };
        let sent = |name: &str| match place {
            Place::Body => Some(serde_json::from_slice::<Json>(&self.body).ok()?.get(name)?.as_str()?.to_owned()),
            _ => url::form_urlencoded::parse(self.target.split_once('?')?.1.as_bytes())
                .find(|(each, _)| each == name)
                .map(|(_, value)| value.into_owned()),
        };
        let text = |text| Token { text, kind: Kind::String };
        let (name, token) = match graphql::bind(
            &sent("query")?,
            sent("operationName").as_deref(),
            argument,
            token.kind,
            &token.text,
        )? {
            Binding::Query(query) => ("query".to_owned(), text(query)),
            Binding::Variable(name) if place == Place::Body => (format!("variables.{name}"), token.clone()),
            Binding::Variable(name) => (
                "variables".to_owned(),
                text(set_in_json(sent("variables").unwrap_or_default().as_bytes(), &name, token)?),
            ),
        };
        self.set(&Slot { place, name }, &token)
    }
}

/// A JSON object with the member at a dotted path replaced. Every other value keeps its bytes.
pub fn set_in_json(object: &[u8], path: &str, token: &Token) -> Option<String> {
    let outline = Outline::scan(if object.is_empty() { b"{}" } else { object }, Format::Json).ok()?;
    let value = match token.kind {
        Kind::Null => None,
        Kind::String => Some(Json::from(&*token.text).to_string()),
        _ => Some(token.text.clone()),
    };
    with_member(Some(outline.root()), path, value)
}

fn with_member(object: Option<Value>, path: &str, value: Option<String>) -> Option<String> {
    let object = object.filter(|object| object.kind() != Kind::Null);
    if object.is_some_and(|object| object.kind() != Kind::Object) {
        return None;
    }
    let (name, value) = match path.split_once('.') {
        Some((name, rest)) => match object.and_then(|object| object.get(name)) {
            None if value.is_none() => (name, None),
            inner => (name, Some(with_member(inner, rest, value)?)),
        },
        None => (path, value),
    };
    let others = object.into_iter().flat_map(Value::children).filter(|member| !member.is_named(name));
    let others = others.map(|member| (member.name_text(), String::from_utf8_lossy(member.raw()).into_owned()));
    let members = others
        .chain(value.map(|value| (name.to_owned(), value)))
        .map(|(name, value)| format!("{}:{value}", Json::from(name)));
    Some(format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
}
