//! From the shape of a first exchange to a contract, or to the finding that it is not a list.

mod clues;
mod evidence;
mod paging;
mod records;
mod start;

use std::sync::Arc;

use self::clues::Clues;
use self::evidence::Evidence;
use super::condition::any_holds;
use super::request::Request;
use super::response::Response;
use super::selector::Exchange;
use super::survey::Survey;
use super::{Contract, Many, graphql, presets, relay};

pub fn detect(request: &Request, response: &Response, survey: &Survey) -> Option<Arc<Contract>> {
    if request.graphql == Some(graphql::Operation::Other) {
        return None;
    }
    let mut presets = presets::all().iter().filter(|preset| !preset.when.is_empty());
    if let Some(preset) = presets.find_map(|preset| fit(preset, request, response, survey)) {
        return Some(preset);
    }
    let found = records::find(request, response, survey)?;
    let clues = Clues::gather(response, survey, &found);
    let mut contract = paging::describe(request, &clues, &found);
    let evidence = Evidence { request, survey, clues: &clues, found: &found, contract: &contract };
    if !evidence.shows_a_list() {
        return None;
    }
    contract.start = start::condition(request, &clues);
    contract.records = found.path.into_iter().collect();
    Some(Arc::new(contract))
}

/// `contract` as it applies to this exchange, with what it leaves open filled in, if it covers it.
pub fn fit(contract: &Arc<Contract>, request: &Request, response: &Response, survey: &Survey) -> Option<Arc<Contract>> {
    let exchange = Exchange { request, response, records: 0, echoed: false };
    if !contract.when.is_empty() && !any_holds(&contract.when, exchange) {
        return None;
    }
    if contract.connection {
        return relay::at_connection(contract, request, survey).map(Arc::new);
    }
    if contract.records.is_empty()
        && let Some(path) = records::find(request, response, survey).and_then(|found| found.path)
    {
        return Some(Arc::new(Contract { records: Many::one(path), ..Contract::clone(contract) }));
    }
    Some(contract.clone())
}
