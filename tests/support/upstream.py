"""An HTTP/1.1 server that answers from a script and records what it was asked."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from .lists import link
from .process import PATIENCE

HANG_UP = object()
"""In place of a reply: close the connection without a byte."""


@dataclass
class Reply:
    body: object = b""
    """Bytes and text go out as they are, anything else as JSON."""
    headers: dict | list = field(default_factory=dict)
    status: int = 200
    type: str | None = "application/json"
    chunk: int | None = None
    """Use chunked encoding, with chunks of this size."""
    cut: int | None = None
    """Close the connection after this many bytes of the body."""
    stall: int | None = None
    """Pause after this many bytes of the body, until `Upstream.release()`."""

    def payload(self):
        if isinstance(self.body, bytes):
            return self.body
        return (self.body if isinstance(self.body, str) else json.dumps(self.body)).encode()


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int
    """Tells connections apart."""

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


class Upstream:
    def __init__(self, tls=None):
        self.requests = []
        self._script = {}
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.upstream = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def targets(self):
        return [request.target for request in self.requests]

    def on(self, target, *replies):
        """Answers `target` with each reply in turn, and then with the last for good. Returns `target`.

        A reply is a `Reply`, a body, `HANG_UP`, or a function from the `Request` to one of those.
        An exact target outranks a bare path, which outranks `*`.
        """
        self._script[target] = list(replies)
        return target

    def before(self, target, *replies):
        """Puts replies ahead of those already scripted, as for a passing fault."""
        self._script[target][:0] = replies

    def pages(self, path, pages, style="link", total=None, last_next=None):
        """Scripts a list at `path`, `path?cursor=c2`, `path?cursor=c3`… and returns `path`.

        `style` is `link` (a header), `url` or `token` (in the body). `total` is a number, or one for each page.
        `last_next` is the last page's continuation.
        """
        totals = total if isinstance(total, list) else [total] * len(pages)
        for number, (page, stated) in enumerate(zip(pages, totals, strict=True), 1):
            token = f"c{number + 1}"
            onward = token if style == "token" else f"{self.url}{path}?cursor={token}"
            onward = last_next if number == len(pages) else onward
            self.on(path if number == 1 else f"{path}?cursor=c{number}", _page(style, page, onward, stated))
        return path

    def release(self):
        self._released.set()

    def stop(self):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            replies = self._script.get(request.target) or self._script.get(request.path) or self._script.get("*")
            replies = replies or [Reply({"error": "not scripted"}, status=404)]
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(request) if callable(reply) else reply
        return reply if reply is HANG_UP or isinstance(reply, Reply) else Reply(reply)


def _page(style, page, onward, total):
    if style == "link":
        return Reply(page, (link(onward) if onward else {}) | ({} if total is None else {"X-Total-Count": total}))
    key = {"url": "next", "token": "next_cursor"}[style]
    return Reply({"items": page, key: onward} | ({} if total is None else {"total": total}))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def answer(self):
        # `self.path` has its leading slashes merged.
        target = self.requestline.split()[1]
        request = Request(self.command, target, self.headers, self.read_body(), self.client_address[1])
        reply = self.server.upstream._reply_to(request)
        if reply is HANG_UP:
            return self.hang_up()
        body = reply.payload()
        self.write_head(reply, len(body))
        if self.command == "HEAD" or reply.status in (204, 304):
            return
        if reply.cut is not None:
            self.write_body(body[: reply.cut], reply.chunk)
            return self.hang_up()
        if reply.stall is not None:
            self.write_body(body[: reply.stall], reply.chunk)
            self.server.upstream._released.wait(2 * PATIENCE)
        self.write_body(body[reply.stall :], reply.chunk)
        if reply.chunk:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().strip() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def write_head(self, reply, length):
        self.send_response_only(reply.status)
        if reply.type:
            self.send_header("Content-Type", reply.type)
        for name, value in reply.headers.items() if isinstance(reply.headers, dict) else reply.headers:
            self.send_header(name, str(value))
        if reply.chunk:
            self.send_header("Transfer-Encoding", "chunked")
        elif reply.status not in (204, 304):
            self.send_header("Content-Length", str(length))
        self.end_headers()

    def write_body(self, body, chunk):
        if not chunk:
            self.wfile.write(body)
            return
        for start in range(0, len(body), chunk):
            piece = body[start : start + chunk]
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass
