"""The example configuration and a sample page, in the forms that people and servers write."""

import json

import pytest

from support import ROOT, Reply, records, run_pagewarden

EXAMPLE = (ROOT / "config/pagewarden.toml").read_text()
CONFIGURATIONS = {
    "bom": "\ufeff" + EXAMPLE,
    "crlf": EXAMPLE.replace("\n", "\r\n"),
    "bom-and-crlf": "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
    "no-final-newline": EXAMPLE.rstrip(),
    "indented": EXAMPLE.replace("\n", " \n\t"),
    "single-quotes": EXAMPLE.replace('"', "'"),
    "escapes": EXAMPLE.replace('"/shop"', '"/\\u0073hop"'),
    "header-case": EXAMPLE.replace("x-session-id", "X-Session-ID"),
    "host-case": EXAMPLE.replace("https://shop.example", "HTTPS://Shop.Example"),
    "quoted-number": EXAMPLE.replace("= 2000", '= "2000"'),
}


def check(tmp_path, content):
    (tmp_path / "pagewarden.toml").write_bytes(content)
    return run_pagewarden("check", tmp_path / "pagewarden.toml")


@pytest.mark.parametrize("form", CONFIGURATIONS)
def test_the_example_configuration(tmp_path, form):
    result = check(tmp_path, CONFIGURATIONS[form].encode())
    assert (result.returncode, result.stdout) == (0, check(tmp_path, EXAMPLE.encode()).stdout), result.stderr


def test_a_configuration_in_another_encoding_names_the_cause(tmp_path):
    result = check(tmp_path, EXAMPLE.encode("utf-16"))
    assert result.returncode == 1 and "UTF-8" in result.stderr


BODIES = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "leading-space": lambda text: "\n\t " + text,
    "escaped-slashes": lambda text: text.replace("/", "\\/"),
    "escaped-values": lambda text: text.replace("=", "\\u003d"),
    "escaped-names": lambda text: text.replace('"next"', '"n\\u0065xt"').replace('"total"', '"\\u0074otal"'),
    "total-as-string": lambda text: text.replace('"total": 5', '"total": "5"'),
    "total-as-float": lambda text: text.replace('"total": 5', '"total": 5.0'),
}


def assert_read(upstream, proxy, form=str, **reply):
    pages = [("/items", records(0, 3), f"{upstream.url}/items?cursor=c2"), ("/items?cursor=c2", records(3, 5), None)]
    for target, items, onward in pages:
        upstream.on(target, Reply(form(json.dumps({"items": items, "total": 5, "next": onward}, indent=1)), **reply))
    assert proxy.verdicts("/items", follow=lambda page: page.json["next"]) == ["more 3/5", "complete 5/5"]


@pytest.mark.parametrize("form", BODIES)
def test_a_page_s_body(upstream, proxy, form):
    assert_read(upstream, proxy, BODIES[form])


@pytest.mark.parametrize(
    "media_type",
    ["Application/JSON", 'application/json ; Charset="UTF-8"', "APPLICATION/VND.API+JSON", "text/json", None],
)
def test_a_page_s_media_type(upstream, proxy, media_type):
    assert_read(upstream, proxy, type=media_type)


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize("relation", ['rel="next"', "REL=Next", 'title="a, b"; rel = "next last"'])
def test_a_page_s_headers(upstream, proxy, case, relation):
    total = {case("X-Total-Count"): 5}
    upstream.on("/items", Reply(records(0, 3), total | {case("Link"): f"</items?cursor=c2>;{relation}"}))
    upstream.on("/items?cursor=c2", Reply(records(3, 5), total))
    assert proxy.verdicts("/items") == ["more 3/5", "complete 5/5"]
