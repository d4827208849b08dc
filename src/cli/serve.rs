//! `pagewarden URL` and `pagewarden --config FILE`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Arg, ArgMatches, Command, value_parser};

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{Error, options};
use crate::config::Config;
use crate::config::options::definitions;
use crate::engine::Engine;
use crate::observe::log;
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
    log::start(&config.process);
    // A connection takes a descriptor on each side.
    if let Err(error) = rlimit::increase_nofile_limit(config.process.max_connections.saturating_mul(3)) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
    let runtime = crate::server::runtime()?;
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let hangup = signal(SignalKind::hangup())?;
        let engine = Engine::new(config)?;
        let server = Server::bind(&engine.routing().process).await?;
        let admin = server.admin_address()?.map_or("off".into(), |address| address.to_string());
        tracing::info!(listen = %server.address()?, %admin, "listening");
        let stop = async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                () = reload_on(hangup, &engine, matches) => {}
            }
            tracing::info!("finishing the requests in flight");
        };
        server.run_until(engine.clone(), stop).await;
        engine.observer.events.iter().for_each(|events| events.flush());
        Ok(ExitCode::SUCCESS)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    served
}

async fn reload_on(mut hangup: Signal, engine: &Arc<Engine>, matches: &ArgMatches) {
    let started = engine.routing().process.clone();
    while hangup.recv().await.is_some() {
        let (engine, matches, started) = (engine.clone(), matches.clone(), started.clone());
        // Reading files may take long, and this thread serves requests or the store's connection.
        let reloading = tokio::task::spawn_blocking(move || -> Result<_, Error> {
            engine.observer.events.iter().for_each(|events| events.reopen());
            let config = load(&matches)?;
            let fixed = config.process.fixed_differences(&started);
            engine.reload(config)?;
            Ok(fixed)
        });
        match reloading.await.unwrap_or_else(|failed| Err(failed.into())) {
            Ok(fixed) if fixed.is_empty() => tracing::info!("reloaded the configuration"),
            Ok(fixed) => {
                tracing::warn!("reloaded the configuration, but a change to {} needs a restart", fixed.join(", "))
            }
            Err(error) => {
                tracing::error!("the configuration was not reloaded, and the old one stays in force: {error}")
            }
        }
    }
}

fn load(matches: &ArgMatches) -> Result<Config, Error> {
    let given = options::given(matches);
    Ok(match (matches.get_one::<String>("URL"), matches.get_one::<PathBuf>("config")) {
        (Some(url), _) => Config::for_upstream(url.parse().map_err(|why| format!("the first argument is no command, and as the upstream's URL, {why}"))?, &given)?,
        (None, Some(path)) => Config::load(path, &given)?,
        (None, None) => return Err("name an API (pagewarden https://api.example.com), a file (--config FILE), or try `pagewarden demo`; see --help".into()),
    })
}
