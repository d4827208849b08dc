"""Bare sockets, for what an HTTP library would not send or would hide."""

import contextlib
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

from .client import Response
from .process import PATIENCE


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.host.rpartition(":")[2])), PATIENCE)


def head(target, headers=None, method="GET"):
    lines = [f"{name}: {value}\r\n" for name, value in ({"Host": "proxy.test"} | (headers or {})).items()]
    return f"{method} {target} HTTP/1.1\r\n{''.join(lines)}\r\n".encode()


def receive(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Response(response.status, response.headers, response.read())


def ask(connection, target, headers=None, method="GET"):
    connection.sendall(head(target, headers, method))
    return receive(connection)


def read_through(connection, end):
    data = b""
    while not data.endswith(end):
        byte = connection.recv(1)
        assert byte, f"closed after {data!r}"
        data += byte
    return data


def read_to_close(connection):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while piece := connection.recv(65536):
            data += piece
    return data


@contextlib.contextmanager
def serve_once(converse):
    """Yields the URL of a server that hands its first connection to `converse`, and the future of the result."""
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(PATIENCE)

        def serve():
            with listener.accept()[0] as connection:
                connection.settimeout(PATIENCE)
                return converse(connection)

        yield f"http://127.0.0.1:{listener.getsockname()[1]}", pool.submit(serve)


def problem(response):
    """The status of one of the proxy's own answers, and the setting that it names."""
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.headers["Proxy-Status"].startswith("pagewarden; error=")
    assert response.json["status"] == response.status
    return response.status, response.json.get("setting")
