//! `pagewarden probe URL`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Method, Request};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use url::Url;

use super::{Error, fetch, options};
use crate::chain::{Flag, State};
use crate::config::{self, Config, Settings};
use crate::engine::{Body, Engine, Exchanged, Told};

const UNFINISHED: u8 = 1;
const NO_LIST: u8 = 2;
const USEFUL_OPTIONS: [&str; 6] = ["contract", "alias", "max_pages", "max_page_bytes", "read_timeout", "upstream_ca"];

pub fn command() -> Command {
    Command::new("probe")
        .about("Read a list to its end, and show the contract found and the verdict")
        .arg(Arg::new("URL").required(true).help("The list's first page"))
        .arg(fetch::header_flag())
        .arg(
            Arg::new("method")
                .short('X')
                .long("request")
                .value_name("METHOD")
                .help("The method; POST if there is a body"),
        )
        .arg(
            Arg::new("data")
                .short('d')
                .long("data")
                .value_name("BODY|@FILE")
                .help("The request's body, JSON or a form"),
        )
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print the result as JSON"))
        .arg(
            Arg::new("config")
                .long("config")
                .value_name("FILE")
                .value_parser(value_parser!(PathBuf))
                .help("A file whose contracts --contract can name"),
        )
        .args(options::flags(
            Settings::DEFINITIONS.iter().filter(|definition| USEFUL_OPTIONS.contains(&definition.key)),
        ))
        .after_help("Exits 0 if the list was read whole, 1 if not, and 2 if no list could be read.")
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode, Error> {
    probe(matches).or_else(|error| {
        eprintln!("pagewarden: {error}");
        Ok(NO_LIST.into())
    })
}

fn probe(matches: &ArgMatches) -> Result<ExitCode, Error> {
    let url = matches
        .get_one::<String>("URL")
        .and_then(|url| Url::parse(url).ok())
        .ok_or("write the URL like https://api.example.com/items")?;
    let upstream = fetch::origin(&url)?;
    let contracts =
        matches.get_one::<PathBuf>("config").map(|path| config::contracts_in(path)).transpose()?.unwrap_or_default();
    let engine = Engine::new(Config::with_contracts(upstream, &options::given(matches), &contracts)?)?;
    let request = request(&url, matches)?;

    let progress =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {msg} {pos} records {wide_bar}")?);
    let mut latest = None;

    let last = crate::server::runtime()?.block_on(engine.walk(request, fetch::PEER, |told| {
        told.verdict.total.into_iter().for_each(|total| progress.set_length(total));
        progress.set_message(format!("page {},", told.verdict.pages));
        progress.set_position(told.verdict.seen);
        latest = Some(told.clone());
    }));
    progress.finish_and_clear();

    let told = latest.ok_or_else(|| no_list(&last))?;
    let stopped = why_it_stopped(&told, &last);
    fetch::print(&if matches.get_flag("json") { as_json(&told, stopped) } else { as_text(&told, stopped) })?;
    Ok(if told.verdict.state.is_finished() { ExitCode::SUCCESS } else { UNFINISHED.into() })
}

fn request(url: &Url, matches: &ArgMatches) -> Result<Request<Body>, Error> {
    let body = match matches.get_one::<String>("data") {
        Some(data) if data.starts_with('@') => {
            Some(std::fs::read(&data[1..]).map_err(|error| format!("-d {data}: {error}"))?)
        }
        data => data.map(|data| data.clone().into_bytes()),
    };
    let method = matches.get_one::<String>("method").map(|method| method.to_ascii_uppercase().parse()).transpose()?;
    let mut request =
        fetch::request(method.unwrap_or(if body.is_some() { Method::POST } else { Method::GET }), url, matches)?;
    if let Some(body) = body {
        let media_type = if body.trim_ascii_start().starts_with(b"{") {
            "application/json"
        } else {
            "application/x-www-form-urlencoded"
        };
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        *request.body_mut() = body.into();
    }
    Ok(request)
}

fn no_list(last: &Exchanged) -> String {
    let (status, headers) = (last.response.status(), last.response.headers());
    match last.response.extensions().get::<crate::engine::Problem>() {
        Some(problem) => problem.detail(),
        None if status.is_redirection() && headers.contains_key(LOCATION) => {
            format!("the API answered {status}; probe the URL that it redirects to")
        }
        None if !status.is_success() => format!("the API answered {status}"),
        None => {
            "the answer is not a list, as far as its shape shows; if it is one, name a contract with --contract".into()
        }
    }
}

fn why_it_stopped(told: &Told, last: &Exchanged) -> Option<String> {
    match told.verdict.state {
        _ if !last.response.status().is_success() || last.told.is_none() => Some(no_list(last)),
        _ if told.error.is_some() => told.error.clone(),
        State::Incomplete if told.verdict.pages == 1 && told.verdict.flags.has(Flag::RepeatedCursor) => {
            Some("the first page came again, so the API may take its token under another name; check `send`".into())
        }
        State::More => Some(
            "there is a next page, but no known request leads to it; check `next` and `send` in the contract".into(),
        ),
        _ => None,
    }
}

fn as_text(told: &Told, stopped: Option<String>) -> String {
    let (verdict, contract) = (&told.verdict, &told.chain.memo.contract);
    let of = verdict.total.map(|total| format!(" of {total}")).unwrap_or_default();
    let mut lines = contract.explain();
    lines.push((
        "verdict",
        format!(
            "{}: {}{of} records in {} page{}",
            verdict.state.name(),
            verdict.seen,
            verdict.pages,
            if verdict.pages == 1 { "" } else { "s" }
        ),
    ));
    lines.extend(verdict.end.map(|end| ("ended by", end.name().to_owned())));
    lines.extend((!verdict.flags.is_empty()).then(|| ("flags", verdict.flags.names().join(", "))));
    lines.extend(stopped.map(|why| ("stopped", why)));
    let report: String = lines.iter().map(|(label, text)| format!("{label:<10} {text}\n")).collect();
    format!(
        "{report}\nTo pin this, add it to a configuration file and give the route contract = \"api\":\n\n{}",
        contract.to_toml("api")
    )
}

fn as_json(told: &Told, stopped: Option<String>) -> String {
    let (verdict, contract) = (&told.verdict, &told.chain.memo.contract);
    let detected: Vec<_> = contract.explain().iter().map(|(label, text)| format!("{label}: {text}")).collect();
    let result = json!({
        "state": verdict.state.name(),
        "records_seen": verdict.seen,
        "records_total": verdict.total,
        "pages_seen": verdict.pages,
        "flags": verdict.flags.names(),
        "end": verdict.end.map(|end| end.name()),
        "error": stopped,
        "contract": contract.name,
        "detected": detected,
        "contract_toml": contract.to_toml("api"),
    });
    format!("{result:#}\n")
}
