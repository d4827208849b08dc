"""A client that follows no redirect, decodes nothing and sends targets as written."""

import contextlib
import http.client
import json as jsonlib
import re
from dataclasses import dataclass
from email.message import Message

from .process import PATIENCE


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self):
        return jsonlib.loads(self.body)

    @property
    def text(self):
        return self.body.decode()

    @property
    def state(self):
        return self.headers["X-Pagination-State"]

    @property
    def flags(self):
        return set(self.headers.get("X-Pagination-Flags", "").replace(",", " ").split())

    @property
    def verdict(self):
        """State, records seen, total and sorted flags, as in `incomplete 90/100 count-mismatch`; or None."""
        if self.state is None:
            return None
        counts = filter(None, [self.headers["X-Records-Seen"], self.headers["X-Records-Total"]])
        return " ".join([self.state, "/".join(counts), *sorted(self.flags)])

    @property
    def next(self):
        return self.headers["X-Pagination-Next"]

    @property
    def chain(self):
        return self.headers["X-Pagination-Chain"]

    @property
    def refused(self):
        return self.headers["X-Pagination-Refused"]

    @property
    def links(self):
        """The `Link` headers, by relation."""
        found = re.findall(r'<([^>]*)>[^<]*?rel="?([^";,]+)', ", ".join(self.headers.get_all("Link", [])))
        return {rel: url for url, rel in found}


@contextlib.contextmanager
def stream(method, url, headers=None, body=None):
    """Yields the response with its body unread."""
    # Tests follow links that the product wrote, and a wrong one must not lead off this machine.
    parts = re.fullmatch(r"http://(127\.0\.0\.1:\d+)(/.*)?", url)
    assert parts, f"not a loopback URL: {url}"
    with contextlib.closing(http.client.HTTPConnection(parts[1], timeout=PATIENCE)) as connection:
        connection.request(method, parts[2] or "/", body, headers or {})
        yield connection.getresponse()


def send(method, url, headers=None, body=None, json=None):
    if json is not None:
        headers, body = {"Content-Type": "application/json"} | (headers or {}), jsonlib.dumps(json).encode()
    with stream(method, url, headers, body) as response:
        return Response(response.status, response.headers, response.read())


class Client:
    """Requests to one base URL, with standing headers. A target is a path or a whole URL."""

    def __init__(self, url, headers=None):
        self.url = url
        self.headers = headers or {}

    def with_headers(self, headers):
        return Client(self.url, self.headers | headers)

    def session(self, name):
        return self.with_headers({"X-Session-Id": name})

    def request(self, method, target, headers=None, **content):
        return send(method, self._resolve(target), self.headers | (headers or {}), **content)

    def get(self, target, headers=None):
        return self.request("GET", target, headers)

    def post(self, target, json=None, headers=None, body=None):
        return self.request("POST", target, headers, json=json, body=body)

    def stream(self, target, headers=None):
        return stream("GET", self._resolve(target), self.headers | (headers or {}))

    def walk(self, target, follow=lambda page: page.state == "more" and page.next, limit=200):
        """Gets `target`, and then whatever `follow` makes of each page, until that is nothing."""
        pages = []
        while target:
            assert len(pages) < limit, "the list does not end"
            pages.append(self.get(target))
            target = follow(pages[-1])
        return pages

    def verdicts(self, target, **how):
        return [page.verdict for page in self.walk(target, **how)]

    def _resolve(self, target):
        return self.url + target if target.startswith("/") else target
