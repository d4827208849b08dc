//! Options to routes, contracts and limits.

mod added_headers;
mod file;
pub mod options;
mod route;
pub mod tls;
pub mod values;

use std::path::Path;
use std::sync::Arc;

pub use self::options::{Process, Settings};
pub use self::route::{Choice, Policy, Route, covers_path};
use crate::contract::Contract;
use crate::page::origin::Base;

pub struct Config {
    pub process: Process,
    /// The most specific first.
    pub routes: Vec<Route>,
}

/// A message for the operator, which names the cause and where it is.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// An option from the command line or the environment.
#[derive(Clone, Debug)]
pub struct Given {
    pub key: &'static str,
    pub values: Vec<String>,
    /// How the operator wrote it: `--max-pages` or `PAGEWARDEN_MAX_PAGES`.
    pub written: String,
}

impl Given {
    /// An option that a command sets for itself.
    pub fn fixed(key: &'static str, value: &str) -> Self {
        Self { key, values: vec![value.into()], written: key.into() }
    }
}

impl Config {
    pub fn for_upstream(upstream: Base, given: &[Given]) -> Result<Self, ConfigError> {
        Self::with_contracts(upstream, given, &[])
    }

    pub fn with_contracts(upstream: Base, given: &[Given], contracts: &[Arc<Contract>]) -> Result<Self, ConfigError> {
        let (mut process, mut settings) = defaults()?;
        apply(given, &mut process, &mut settings)?;
        let policy = Policy::new(settings, contracts).map_err(|why| ConfigError(format!("--contract: {why}")))?;
        Ok(Self { process, routes: vec![Route::new("default", upstream, policy)] })
    }

    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        file::read(Path::new("built-in"), text, &[])
    }

    /// `given` overrides the file's top level, and a route's own keys override both.
    pub fn load(path: &Path, given: &[Given]) -> Result<Self, ConfigError> {
        file::read(path, &read_text(path).map_err(ConfigError)?, given)
    }
}

/// The contracts that a file defines, whether or not it has routes.
pub fn contracts_in(path: &Path) -> Result<Vec<Arc<Contract>>, ConfigError> {
    file::contracts(path, &read_text(path).map_err(ConfigError)?)
}

/// A text file, less the byte-order mark that some editors write.
fn read_text(path: &Path) -> Result<String, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn defaults() -> Result<(Process, Settings), ConfigError> {
    Process::defaults().and_then(|process| Ok((process, Settings::defaults()?))).map_err(ConfigError)
}

fn apply(given: &[Given], process: &mut Process, settings: &mut Settings) -> Result<(), ConfigError> {
    for Given { key, values, written } in given {
        let values: Vec<&str> = values.iter().map(String::as_str).collect();
        if let Some(Err(why)) = process.set(key, &values).or_else(|| settings.set(key, &values)) {
            return Err(ConfigError(format!("{written} has a wrong value: {why}")));
        }
    }
    Ok(())
}

/// "did you mean" for a name that is not among `known`, or the whole list if none is near.
pub fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let name = name.to_ascii_lowercase();
    let nearest = known
        .clone()
        .map(|each| (strsim::jaro_winkler(&name, each), each))
        .max_by(|left, right| left.0.total_cmp(&right.0));
    match nearest {
        Some((likeness, nearest)) if likeness > 0.8 => format!("did you mean `{nearest}`?"),
        _ => format!("the choices are {}", known.collect::<Vec<_>>().join(", ")),
    }
}
