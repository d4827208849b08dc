"""Child processes that listen on loopback, and what /proc says about them."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import BenchmarkError

HOST = "127.0.0.1"
START_SECONDS = 10


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path


@dataclass(frozen=True)
class Server:
    name: str
    pid: int
    port: int
    certificate: Certificate | None

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{HOST}:{self.port}"

    def cpu_seconds(self) -> float:
        """User and system time of all the process's threads."""
        after_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2]
        user, system = after_name.split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        return self._status_bytes("VmRSS")

    def peak_resident_bytes(self) -> int:
        return self._status_bytes("VmHWM")

    def _status_bytes(self, key: str) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) * 1024


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def serve(
    name: str,
    command: list[str],
    port: int,
    cores: frozenset[int],
    directory: Path,
    certificate: Certificate | None = None,
) -> Iterator[Server]:
    log = directory / f"{port}.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=directory,
            # The caller's own settings must not replace the defaults under test.
            env={key: value for key, value in os.environ.items() if not key.startswith("PAGEWARDEN_")},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"{name} did not start:\n{log.read_text(errors='replace')}")
            time.sleep(0.02)
        yield Server(name, process.pid, port, certificate)
    finally:
        # The group includes nginx's workers.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
