"""MCP's messages by hand, for a scripted server and a client that hides nothing."""

import itertools
import json
import re

from . import client as http
from .upstream import Reply

META = "pagewarden/pagination"
ACCEPT = {"Accept": "application/json, text/event-stream"}
_ids = itertools.count(1)


def message(method, **params):
    return {"jsonrpc": "2.0", "id": next(_ids), "method": method, "params": params}


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def event(data, event_id=None, end="\n"):
    lines = ([f"id: {event_id}"] if event_id else []) + ["event: message", f"data: {json.dumps(data)}"]
    return end.join([*lines, "", ""])


def stream(*events, **how):
    return Reply("".join(events), {"Cache-Control": "no-cache, no-transform"}, type="text/event-stream", **how)


def answer(result=None, *, error=None, as_events=False):
    """A reply that has the request's id."""

    def reply(request):
        body = {"jsonrpc": "2.0", "id": request.json["id"]} | ({"error": error} if error else {"result": result})
        return stream(event(body), chunk=7) if as_events else body

    return reply


def messages(response):
    if response.headers["Content-Type"] != "text/event-stream":
        return [response.json]
    events = re.split(r"\n\n", re.sub(r"\r\n?", "\n", response.text))
    datas = ("\n".join(re.findall(r"^data: ?(.*)$", each, re.MULTILINE)) for each in events)
    return [json.loads(data) for data in datas if data]


def send(client, sent, headers=None):
    """The answer to a message."""
    response = client.post("/mcp", sent, ACCEPT | (headers or {}))
    assert response.status == 200, response.text
    last = messages(response)[-1]
    assert last["id"] == sent["id"]
    return last


def opened(client, sent):
    """Yields the response with its body unread."""
    return http.stream("POST", f"{client.url}/mcp", ACCEPT | {"Content-Type": "application/json"}, json.dumps(sent))


def call(client, tool="list_issues", meta=None, headers=None, **arguments):
    sent = message("tools/call", name=tool, arguments=arguments, **({"_meta": meta} if meta else {}))
    return send(client, sent, headers)["result"]


def verdict(holder):
    """As `Response.verdict`, from a result or an error."""
    note = (holder.get("_meta") or holder.get("data") or {}).get(META)
    if note is None:
        return None
    counts = "/".join(str(count) for count in (note["records_seen"], note["records_total"]) if count is not None)
    return " ".join([note["state"], counts, *sorted(note["flags"])])
