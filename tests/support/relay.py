"""A TCP relay before Redis, which notes the proxy's operations and can hold back their answers."""

import contextlib
import queue
import socket
import threading
from dataclasses import dataclass

from .process import wait_until
from .store import RedisError, read_value


@dataclass
class Operation:
    name: str
    size: int
    """Bytes of the command, and of its answer once that has come."""


class _Tape:
    """A socket's bytes, cut into whole protocol values."""

    def __init__(self, connection):
        self._stream, self._kept = connection.makefile("rb"), []

    def readline(self):
        self._kept.append(self._stream.readline())
        return self._kept[-1]

    def read(self, size):
        self._kept.append(self._stream.read(size))
        return self._kept[-1]

    def take(self):
        self._kept, value = [], None
        with contextlib.suppress(RedisError):
            value = read_value(self)
        return value, b"".join(self._kept)


class Relay:
    def __init__(self, redis):
        self.operations = []
        """Every command but the sweeps, which no request waits for."""
        self._redis, self._permits = redis, None
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        _in_background(self._accept)

    def hold(self):
        """From now on, answers wait for `answer`."""
        self.operations, self._permits = [], threading.Semaphore(0)

    def answer(self, *names):
        """Waits until exactly these operations are in flight together, and lets their answers through."""
        wait_until(lambda: sorted(each.name for each in self.operations) == sorted(names), lambda: self.operations)
        self.operations = []
        self._permits.release(len(names))

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        while True:
            client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._redis.port))
            for each in client, server:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            waiting = queue.SimpleQueue()
            _in_background(self._pass_commands, client, server, waiting)
            _in_background(self._pass_answers, client, server, waiting)

    def _pass_commands(self, client, server, waiting):
        tape = _Tape(client)
        while True:
            words, data = tape.take()
            operation = Operation(words[4] if words[0].startswith("EVAL") else words[0], len(data))
            if operation.name != "sweep":
                self.operations.append(operation)
            waiting.put(operation)
            server.sendall(data)

    def _pass_answers(self, client, server, waiting):
        tape = _Tape(server)
        while True:
            data, operation = tape.take()[1], waiting.get()
            operation.size += len(data)
            if self._permits and operation.name != "sweep":
                self._permits.acquire()
            client.sendall(data)


def _in_background(work, *arguments):
    def run():
        with contextlib.suppress(OSError):
            work(*arguments)

    threading.Thread(target=run, daemon=True).start()
