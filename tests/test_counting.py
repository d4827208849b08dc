"""When a total is a witness, and what makes two records the same."""

import json

import pytest

from support import records, split


def test_a_deletion_that_skips_a_record_is_not_complete(upstream, proxy):
    upstream.pages("/items", [records(0, 3), records(4, 6)], total=[6, 5])
    last = proxy.walk("/items")[-1]
    assert (last.state, last.headers["X-Records-Seen"]) == ("incomplete", "5")
    assert "total-changed" in last.flags


@pytest.mark.parametrize(("totals", "state"), [([5, None], "complete"), ([None, 5], "ended")])
def test_the_first_page_must_state_the_total(upstream, proxy, totals, state):
    last = proxy.walk(upstream.pages("/items", split(3, 2), total=totals))[-1]
    assert (last.state, last.flags) == (state, set())


def test_a_number_that_mirrors_each_page_is_no_total(upstream, proxy):
    upstream.pages("/items", split(3, 3, 2), "url", total=[3, 3, 2])
    assert proxy.verdicts("/items")[-1] == "ended 8"


@pytest.mark.parametrize("estimate", [{"estimatedTotalHits": 3}, {"total": {"value": 3, "relation": "gte"}}])
def test_an_estimate_is_no_witness(upstream, proxy, estimate):
    assert proxy.get(upstream.on("/items", {"items": records(0, 3), "next": None} | estimate)).state == "ended"


def test_a_total_equal_to_the_page_and_its_limit_is_in_doubt(upstream, proxy):
    upstream.on("/items", {"items": records(0, 7), "total": 7})
    page = proxy.get("/items?limit=7")
    assert (page.state, page.flags) == ("unknown", {"at-limit"})
    assert proxy.session("other").get("/items?limit=8").verdict == "complete 7/7"


def test_an_empty_list_with_a_total_of_zero_is_complete(upstream, proxy):
    assert proxy.verdicts(upstream.pages("/items", [[]], "url", total=0)) == ["complete 0/0"]


def test_identity_is_the_id_and_not_the_content(upstream, proxy):
    upstream.pages("/items", [records(0, 3), [{"id": 2, "name": "renamed"}, {"id": 3}]], total=4)
    assert proxy.verdicts("/items")[-1] == "complete 4/4 duplicates"


def test_duplicates_without_a_total_are_a_sign_of_loss(upstream, proxy):
    upstream.pages("/items", [records(0, 3), records(2, 5)])
    assert proxy.verdicts("/items")[-1] == "incomplete 5 duplicates"


@pytest.mark.parametrize(("last", "verdict"), [("c", "complete 3/3"), ("a", "ended 3/3")])
def test_equal_records_without_ids_count_separately_but_verify_nothing(upstream, proxy, last, verdict):
    upstream.pages("/items", [[{"colour": "a"}, {"colour": "b"}], [{"colour": last}]], total=3)
    assert proxy.verdicts("/items")[-1] == verdict


def test_a_repeated_page_without_ids_adds_nothing(upstream, proxy):
    upstream.pages("/items", [[{"colour": "a"}, {"colour": "b"}]] * 2, total=4)
    assert proxy.verdicts("/items")[-1] == "incomplete 2/4 count-mismatch duplicates"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ({"items": records(3, 5)}, "ended 5"),
        ({"kind": "list"}, "ended 3"),
        ({"maintenance": True}, "incomplete 3 mid-chain-error"),
    ],
    ids=["no-paging-keys", "no-array", "new-member"],
)
def test_a_chain_keeps_the_contract_of_its_first_page(upstream, proxy, body, verdict):
    upstream.on("/items", {"kind": "list", "items": records(0, 3), "next_cursor": "c2"})
    upstream.on("/items?cursor=c2", body)
    assert proxy.verdicts("/items") == ["more 3", verdict]


def test_a_bare_array_is_unknown(upstream, proxy):
    assert proxy.get(upstream.on("/items", records(0, 7))).verdict == "unknown 7"


def test_an_object_that_holds_an_array_is_no_list(upstream, proxy):
    upstream.on("/orders/7", {"id": 7, "status": "paid", "lines": records(0, 3), "total": 3})
    assert proxy.get("/orders/7").verdict is None


def test_large_pages_that_overlap_and_are_read_again_count_each_record_once(upstream, proxy):
    upstream.pages("/items", [records(0, 1001), records(499, 9000)], total=9000)
    assert proxy.verdicts("/items") == ["more 1001/9000", "complete 9000/9000 duplicates"]
    upstream.on("/items?cursor=c2", records(1001, 8999))
    assert proxy.get("/items?cursor=c2").verdict == "incomplete 8999/9000 count-mismatch"


@pytest.mark.parametrize("indent", [None, 2])
def test_an_id_that_comes_last_is_the_record_s_own(upstream, proxy, indent):
    def page(numbers, text, onward):
        items = [{"kind": "id", "text": text * 9, "owner": {"id": 1}, "id": number} for number in numbers]
        return json.dumps({"items": items, "next_cursor": onward, "total": 4}, indent=indent)

    upstream.on("/items", page([1, 2], '\\"id": 7, ', "c2"))
    upstream.on("/items?cursor=c2", page([2, 3], "}]", None))
    assert proxy.verdicts("/items") == ["more 2/4", "incomplete 3/4 count-mismatch duplicates"]


def test_an_id_after_a_value_that_json_lacks_still_counts(upstream, proxy):
    # Python's `json.dumps` writes these.
    items = [{"score": 1, "id": 1}, {"score": float("nan"), "id": 2}, {"score": float("inf"), "id": 2}]
    page = proxy.get(upstream.on("/items", {"items": items, "total": 3, "next": None}))
    assert page.verdict == "incomplete 2/3 count-mismatch"


@pytest.mark.parametrize(("sign", "is_capped"), [({"truncated": 1}, True), ({"remainingCount": 1}, False)])
def test_on_a_numbered_page_a_cut_counts_and_a_remainder_does_not(upstream, proxy, sign, is_capped):
    upstream.on("/items", {"items": records(0, 3), "page": 1, "total": 4} | sign)
    assert ("capped" in proxy.get("/items?page=1").flags) == is_capped
