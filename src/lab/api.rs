//! Serves faulty lists over HTTP on loopback: `GET /NAME`, then `GET /NAME?cursor=…`, and `GET /NAME/count`.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use dashmap::DashMap;
use http::header::{CONTENT_TYPE, LINK};
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::list::{History, List, Next, Page, Refusal};
use crate::engine::Body;
use crate::server::accept;

/// A reserved name, which no one can own.
const FOREIGN_ORIGIN: &str = "https://elsewhere.example";

/// Where a page names the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `next_cursor` in the body.
    Token,
    /// `next` in the body.
    NextUrl,
    /// A bare array, with `Link` and `X-Total-Count`.
    LinkHeader,
}

/// Accepts connections until it is dropped.
pub struct Api {
    shelf: Arc<Shelf>,
    listening: JoinHandle<()>,
}

struct Shelf {
    origin: String,
    lists: DashMap<String, Served>,
}

struct Served {
    list: List,
    style: Style,
    history: History,
}

impl Api {
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let shelf = Arc::new(Shelf { origin: format!("http://{}", listener.local_addr()?), lists: DashMap::new() });
        let served = shelf.clone();
        let listening = tokio::spawn(accept(listener, move |request, _| std::future::ready(served.answer(&request))));
        Ok(Self { shelf, listening })
    }

    pub fn origin(&self) -> &str {
        &self.shelf.origin
    }

    /// Serves the list at `/NAME`, afresh if that name is already served.
    pub fn serve(&self, name: &str, list: List, style: Style) {
        self.shelf.lists.insert(name.to_owned(), Served { list, style, history: History::default() });
    }

    pub fn withdraw(&self, name: &str) {
        self.shelf.lists.remove(name);
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        self.listening.abort();
    }
}

impl Shelf {
    fn answer(&self, request: &Request<Body>) -> Response<Body> {
        let name = request.uri().path().trim_matches('/');
        if let Some(counted) = name.strip_suffix("/count").and_then(|name| self.lists.get(name)) {
            return json_response(&json!({ "count": counted.list.size }));
        }
        let Some(mut served) = self.lists.get_mut(name) else {
            return error(StatusCode::NOT_FOUND, "no such list");
        };
        let Some(index) = page_index(request.uri().query().unwrap_or_default()) else {
            return error(StatusCode::BAD_REQUEST, "no such cursor; leave it out for the first page");
        };
        let Served { list, style, history } = &mut *served;
        match list.page(index, history) {
            Ok(page) => self.write(name, &page, *style),
            Err(Refusal::Outage) => error(StatusCode::SERVICE_UNAVAILABLE, "try again"),
            Err(Refusal::RateLimit) => error(StatusCode::TOO_MANY_REQUESTS, "slow down"),
            Err(Refusal::Expired) => error(StatusCode::GONE, "the cursor has expired"),
        }
    }

    fn write(&self, name: &str, page: &Page, style: Style) -> Response<Body> {
        let records: Value = page.ids.iter().map(|id| json!({ "id": id })).collect();
        let link = |origin: &str, index| format!("{origin}/{name}?cursor={}", cursor(index));
        let next = match page.next {
            Next::Page(index) if style == Style::Token => Some(cursor(index)),
            Next::Page(index) => Some(link(&self.origin, index)),
            Next::Foreign(index) => Some(link(FOREIGN_ORIGIN, index)),
            Next::End | Next::Unstated => None,
        };
        if style == Style::LinkHeader {
            let mut response = json_response(&records);
            let link = next.and_then(|next| format!("<{next}>; rel=\"next\"").try_into().ok());
            response.headers_mut().extend(link.map(|link| (LINK, link)));
            if let Some(total) = page.total {
                response.headers_mut().insert("x-total-count", total.into());
            }
            return response;
        }
        let mut body = json!({ "items": records });
        if let Some(total) = page.total {
            body["total"] = total.into();
        }
        match (page.next, style) {
            (Next::Unstated, _) => {}
            (Next::Page(_) | Next::End, Style::Token) => body["next_cursor"] = next.into(),
            _ => body["next"] = next.into(),
        }
        json_response(&body)
    }
}

fn cursor(index: usize) -> String {
    format!("c{index}")
}

/// `None` for a cursor that the API cannot have written.
fn page_index(query: &str) -> Option<usize> {
    match query.split('&').find_map(|pair| pair.strip_prefix("cursor=")) {
        None | Some("") => Some(0),
        Some(cursor) => cursor.strip_prefix('c')?.parse::<u16>().ok().map(usize::from),
    }
}

fn json_response(body: &Value) -> Response<Body> {
    let mut response = Response::new(Body::from(format!("{body}\n")));
    response.headers_mut().insert(CONTENT_TYPE, http::HeaderValue::from_static("application/json"));
    response
}

fn error(status: StatusCode, message: &str) -> Response<Body> {
    let mut response = json_response(&json!({ "error": message }));
    *response.status_mut() = status;
    response
}
