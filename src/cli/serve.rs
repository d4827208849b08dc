//! `pagewarden URL` and `pagewarden --config FILE`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::{Error, options};
use crate::config::Config;
use crate::config::options::definitions;
use crate::engine::Engine;
use crate::server::Server;

pub fn arguments(command: Command) -> Command {
    let config = Arg::new("config")
        .long("config")
        .env("PAGEWARDEN_CONFIG")
        .hide_env(true)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf));
    command
        .arg(Arg::new("URL").help("The API to stand in front of").env("PAGEWARDEN_UPSTREAM").hide_env(true))
        .arg(config.conflicts_with("URL").help("A TOML file with one or more routes"))
        .args(options::flags(definitions()))
        .override_usage(
            "pagewarden URL [OPTIONS]\n       pagewarden --config FILE [OPTIONS]\n       pagewarden COMMAND",
        )
        .after_help(
            "Each option is also a key in the file (max_pages) and an environment variable (PAGEWARDEN_MAX_PAGES).",
        )
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode, Error> {
    let config = load(matches)?;
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    super::runtime(config.process.workers)?.block_on(async {
        let process = config.process.clone();
        let engine = Engine::new(config)?;
        let server = Server::bind(&process).await?;
        let admin = server.admin_address()?.map_or("off".into(), |address| address.to_string());
        tracing::info!(listen = %server.address()?, %admin, "listening");
        server.run(engine).await;
        Ok(ExitCode::SUCCESS)
    })
}

fn load(matches: &ArgMatches) -> Result<Config, Error> {
    let given = options::given(matches);
    Ok(match (matches.get_one::<String>("URL"), matches.get_one::<PathBuf>("config")) {
        (Some(url), _) => Config::for_upstream(url.parse().map_err(|why| format!("the first argument is no command, and as the upstream's URL, {why}"))?, &given)?,
        (None, Some(path)) => Config::load(path, &given)?,
        (None, None) => return Err("name an API (pagewarden https://api.example.com), a file (--config FILE), or try `pagewarden demo`; see --help".into()),
    })
}
