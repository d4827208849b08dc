"""One scenario's settings and scratch directory, and the servers that it can start."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from . import nginx
from .machine import Cores, find_program
from .server import HOST, Certificate, Server, free_port, serve

Running = AbstractContextManager[Server]
Turn = TypeVar("Turn")


def interleave(contenders: Sequence[Turn], rounds: int) -> Iterator[Turn]:
    """Each contender once a round, and each round led by the next one, so that drift hits all alike."""
    for number in range(rounds):
        first = number % len(contenders)
        yield from contenders[first:]
        yield from contenders[:first]


@dataclass(frozen=True)
class Lab:
    binary: Path
    directory: Path
    cores: Cores
    seconds: int
    rounds: int
    chains: int

    def publish(self, name: str, body: bytes) -> Path:
        """Gives the upstream a file to serve. It keeps files open, so a name must not be used twice."""
        path = self.directory / "www" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(body)
        return path

    def certificate(self) -> Certificate:
        made = Certificate(self.directory / "certificate.pem", self.directory / "key.pem")
        command = [find_program("openssl") or "openssl", "req", "-x509", "-nodes", "-days", "1"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=localhost"]
        command += ["-addext", f"subjectAltName=DNS:localhost,IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run([*command, "-out", made.chain, "-keyout", made.key], capture_output=True, check=True)
        return made

    def upstream(self, certificate: Certificate | None = None) -> Running:
        port = free_port()
        configuration = nginx.upstream(port, min(len(self.cores.load), 4), certificate)
        return self._nginx("the upstream", configuration, port, self.cores.load, certificate)

    def plain_nginx(self, origin: Server) -> Running:
        port = free_port()
        return self._nginx("nginx", nginx.plain_proxy(port, origin), port, self.cores.proxy, origin.certificate)

    def lua_nginx(self, origin: Server) -> Running:
        port = free_port()
        return self._nginx("nginx with Lua", nginx.lua_proxy(port, origin), port, self.cores.proxy, None)

    def pagewarden(self, origin: Server, *options: str, workers: int = 1) -> Running:
        """Speaks TLS to clients if the origin does, as `plain_nginx` does too."""
        port = free_port()
        command = [str(self.binary), origin.url, "--listen", f"{HOST}:{port}", "--admin", "off"]
        command += ["--workers", str(workers), *options]
        if tls := origin.certificate:
            command += ["--tls-cert", str(tls.chain), "--tls-key", str(tls.key), "--upstream-ca", str(tls.chain)]
        return serve("pagewarden", command, port, self.cores.proxy, self.directory, tls)

    def redis(self) -> Running:
        port = free_port()
        command = [find_program("redis-server") or "redis-server", "--bind", HOST, "--port", str(port), "--save", ""]
        return serve("Redis", command, port, self.cores.load, self.directory)

    def _nginx(
        self, name: str, configuration: str, port: int, cores: frozenset[int], certificate: Certificate | None
    ) -> Running:
        path = self.directory / f"{port}.conf"
        path.write_text(configuration)
        command = [nginx.program(), "-p", str(self.directory), "-c", str(path)]
        return serve(name, command, port, cores, self.directory, certificate)
