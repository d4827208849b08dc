//! The count request of a contract whose API states no total.

use super::Engine;
use super::call::Call;

use super::hold::{Held, format_of};
use crate::chain::{Placing, Provenance, Step};
use crate::contract::request::Request;
use crate::contract::response::Response;
use crate::contract::selector::{Exchange, Fact, first_of};
use crate::contract::vocabulary::Role;
use crate::contract::{CountRequest, TotalKind};
use crate::page::{Page, Token, Total};
use crate::scan::{Format, Outline};

impl Engine {
    /// Gives a chain's first page the count from before it, and its last page the count from after.
    pub(super) async fn witness(
        &self,
        call: &Call<'_>,
        placing: Placing<'_>,
        count: &CountRequest,
        page: &mut Page<'_>,
        provenance: &Provenance,
    ) {
        let exact = |value| Total { value, kind: TotalKind::Exact };
        page.total = placing.counted_before.map(exact);
        let (seen, total) =
            placing.chain().map_or((0, placing.counted_before), |chain| (chain.tally.seen(), chain.tally.stated()));
        let reaches_total = total.is_some_and(|total| seen + page.records.len() as u64 >= total);
        if reaches_total || !placing.page(page, provenance.clone(), || call.describe(placing)).continues() {
            let after = self.count_records(call, placing.request, count).await;
            page.total_moved = placing.counted_before.zip(after).is_some_and(|(before, after)| before != after);
            page.total = after.filter(|_| placing.chain().is_some() || placing.counted_before.is_some()).map(exact);
        }
    }

    /// How many records the API says that the request's list has now. `None` if it does not say.
    pub(super) async fn count_records(
        &self,
        call: &Call<'_>,
        request: &Request<'_>,
        count: &CountRequest,
    ) -> Option<u64> {
        // A count request is one of plain HTTP.
        if call.mcp.is_some() {
            return None;
        }
        let paging = request.parameters.iter().filter(|each| each.role == Role::Size || each.role.is_position());
        let dropped = paging.map(|each| each.slot()).chain(count.drop.iter().cloned());
        let mut counting = call.following(&Step::Set(dropped.map(|slot| (slot, Token::absent())).collect()))?;
        let path = request.path.trim_end_matches('/');
        let parent = path.rsplit_once('/').unwrap_or_default().0;
        let base = if count.path.starts_with('/') { call.route.upstream.path() } else { "" };
        let filters = counting.target.split_once('?').unwrap_or_default().1;
        let query = [filters, &count.query].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("&");
        let path = if count.path == "{path}" {
            request.path.to_owned()
        } else {
            count.path.replace("{path}", path).replace("{parent}", parent)
        };
        counting.target = format!("{base}{path}{}{query}", if query.is_empty() { "" } else { "?" });
        call.site().below_base(&counting.target)?;

        let settings = call.settings();
        let answer =
            tokio::time::timeout(settings.hold_timeout, self.forward(&counting, None, true)).await.ok()?.ok()?;
        let (head, body) = answer.into_parts();
        let held = call.hold_page(body).await.ok().filter(|_| head.status.is_success())?;
        let Held::Whole(sent, _) = held else { return None };
        let text = call.decode(&head.headers, &sent)?;
        let outline = Outline::scan(&text, format_of(&head.headers).unwrap_or(Format::Json)).ok();
        let response = Response::new(&head.headers, outline.as_ref().map(Outline::root));
        match &*count.total {
            [] => Fact::Body(response.body?).number(),
            selectors => {
                first_of(selectors, Exchange { request, response: &response, records: 0, echoed: false })?.number()
            }
        }
    }
}
