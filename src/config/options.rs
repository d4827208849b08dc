//! Every option, defined once for the command line, the environment and the file.

use std::net::SocketAddr;
use std::time::Duration;

use http::HeaderName;

use super::values::{Arity, Bytes, Expect, Host, Links, Mode, SessionScope, SessionSource, Setting, StoreChoice};
use crate::chain::Limits;
use crate::page::origin::Base;

pub struct Definition {
    /// As in the file: `max_pages`.
    pub key: &'static str,
    pub placeholder: &'static str,
    pub default: &'static str,
    pub help: &'static str,
    pub arity: Arity,
}

impl Definition {
    pub fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    pub fn variable(&self) -> String {
        format!("PAGEWARDEN_{}", self.key.to_ascii_uppercase())
    }
}

macro_rules! options {
    ($(#[$doc:meta])* $name:ident { $(#[doc = $help:literal] $key:ident: $type:ty = $default:literal as $placeholder:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $(#[doc = $help] pub $key: $type,)*
        }

        impl $name {
            pub const DEFINITIONS: &[Definition] = &[$(Definition {
                key: stringify!($key),
                placeholder: $placeholder,
                default: $default,
                help: $help,
                arity: <$type>::ARITY,
            }),*];

            pub fn defaults() -> Result<Self, String> {
                Ok(Self { $($key: Setting::read(&[$default])?,)* })
            }

            /// `None` if there is no such option.
            pub fn set(&mut self, key: &str, values: &[&str]) -> Option<Result<(), String>> {
                match key {
                    $(stringify!($key) => Some(Setting::read(values).map(|value| self.$key = value)),)*
                    _ => None,
                }
            }
        }
    };
}

options! {
    /// The options of the whole process.
    Process {
        /// Where clients connect
        listen: SocketAddr = "127.0.0.1:8080" as "ADDR",
        /// Where /metrics, /healthz and /readyz are served
        admin: Option<SocketAddr> = "127.0.0.1:8081" as "ADDR|off",
        /// Threads; one for each core if left out
        workers: Option<u64> = "" as "N",
        /// Where chains live
        store: StoreChoice = "memory" as "memory",
        /// How long a chain is kept after its idle timeout
        retention: Duration = "10m" as "DURATION",
        /// Where a session's id is looked for, in order
        session_from: Vec<SessionSource> = "header:x-session-id,path,baggage:session.id,baggage:gen_ai.conversation.id" as "SOURCE",
        /// Whether a session is its id and its credential, or its id alone
        session_scope: SessionScope = "credential" as "credential|id",
        /// Request headers that hold a credential
        credential_headers: Vec<HeaderName> = "authorization,x-api-key,api-key,apikey,x-auth-token,x-access-token,private-token,x-goog-api-key,ocp-apim-subscription-key,x-shopify-access-token,dd-api-key,dd-application-key,x-auth-key,x-api-token" as "NAME",
        /// Cookies that hold a credential
        credential_cookies: Vec<String> = "session,sessionid,session_id,sid,connect.sid,jsessionid,phpsessid,access_token,auth_token" as "NAME",
        /// Query parameters that hold a credential
        credential_parameters: Vec<String> = "api_key,apikey,api-key,api_token,access_token,auth_token,private_token,client_secret,hapikey,subscription-key" as "NAME",
    }
}

options! {
    /// The options that a route, and a rule inside it, can override.
    Settings {
        /// How the API pages: auto, none, a preset, or a contract from the file
        contract: String = "auto" as "NAME",
        /// Whether guards refuse, or only flag and count
        mode: Mode = "enforce" as "observe|enforce",
        /// Which links to the upstream are pointed at the proxy
        links: Links = "paging" as "paging|all|off",
        /// Another origin under which the upstream writes its own links
        alias: Vec<Base> = "" as "ORIGIN",
        /// The Host header that the upstream gets
        host: Host = "upstream" as "upstream|keep",
        /// Whether clients should read whole lists, or reading a part is normal
        expect: Expect = "all" as "all|any",
        /// Pages in one chain
        max_pages: u64 = "10000" as "N",
        /// Silence after which a chain is closed and counted
        idle_timeout: Duration = "10m" as "DURATION",
        /// The largest decoded page that is read; larger ones stream through
        max_page_bytes: Bytes = "32MiB" as "SIZE",
        /// The largest request body that is read for a position; larger ones stream through
        max_request_bytes: Bytes = "1MiB" as "SIZE",
        /// How long a response is held for reading before it streams through
        hold_timeout: Duration = "30s" as "DURATION",
        /// How long a connection to the upstream may take
        connect_timeout: Duration = "10s" as "DURATION",
        /// How long the upstream may stay silent, before its answer or within it
        read_timeout: Duration = "10m" as "DURATION",
    }
}

impl Settings {
    pub fn limits(&self) -> Limits {
        Limits { pages: self.max_pages }
    }
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> + Clone {
    Process::DEFINITIONS.iter().chain(Settings::DEFINITIONS)
}
