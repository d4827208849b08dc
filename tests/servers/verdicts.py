"""Verdicts on real servers, from other clients' headers and from `pagewarden probe`."""

import json
from http.client import HTTPMessage

from support import Response, run_pagewarden


def verdict_in(headers):
    message = HTTPMessage()
    for name, value in headers.items():
        message[name] = value
    return Response(200, message, b"").verdict


def probe(*arguments):
    """The verdict, spelled as a response's is, and the contract to paste."""
    run = run_pagewarden("probe", "--json", *arguments)
    assert run.returncode == 0, run.stdout + run.stderr
    found = json.loads(run.stdout)
    counts = "/".join(str(found[key]) for key in ("records_seen", "records_total") if found[key] is not None)
    return " ".join([found["state"], counts, *found["flags"]]), found["contract_toml"]


def pinned(url, contract):
    return f'[[route]]\nname = "shop"\nupstream = "{url}"\ncontract = "api"\n\n{contract}'
