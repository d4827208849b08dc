"""The processor and the installed programs."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import BenchmarkError


@dataclass(frozen=True)
class Cores:
    proxy: frozenset[int]
    load: frozenset[int]

    @staticmethod
    def available() -> "Cores":
        *others, last = sorted(os.sched_getaffinity(0))
        if not others:
            raise BenchmarkError("two cores are needed, so that the proxy has one to itself")
        return Cores(proxy=frozenset({last}), load=frozenset(others))

    @property
    def every(self) -> frozenset[int]:
        return self.proxy | self.load

    def unpinned(self) -> "Cores":
        return Cores(proxy=self.every, load=self.every)


def cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def find_program(name: str) -> str | None:
    # Debian keeps nginx outside an ordinary user's PATH.
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")
