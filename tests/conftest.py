import itertools

import pytest

pytest.register_assert_rewrite("support")

from support import Process, Proxy, Upstream  # noqa: E402
from support.process import BINARY  # noqa: E402


@pytest.fixture
def start_upstream():
    """`start_upstream(tls=None)` gives a scripted server."""
    started = []

    def start(tls=None):
        started.append(Upstream(tls))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def upstream(start_upstream):
    return start_upstream()


def _spawner(tmp_path_factory):
    started = []

    def spawn(*command, env=None, cwd=None):
        started.append(Process(command, tmp_path_factory.mktemp("process") / "output", env, cwd))
        return started[-1]

    yield spawn
    for each in started:
        each.stop()
    for each in started:
        assert "panicked at" not in each.output, each.output


@pytest.fixture
def spawn(tmp_path_factory):
    """`spawn(*command, env=, cwd=)` starts a server for one test. Wait with `wait_for_output` or `wait_for_port`."""
    yield from _spawner(tmp_path_factory)


@pytest.fixture(scope="module")
def spawn_for_module(tmp_path_factory):
    """`spawn`, for real servers that are slow to start."""
    yield from _spawner(tmp_path_factory)


@pytest.fixture
def config_file(tmp_path):
    """`config_file(text)` writes TOML and gives its path."""
    numbers = itertools.count(1)

    def write(text):
        path = tmp_path / f"config-{next(numbers)}.toml"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def start_proxy(spawn, config_file):
    """`start_proxy(url, max_pages=3)` or `start_proxy(config="TOML")`. A list repeats its option; True is a switch."""

    def start(url=None, *, config=None, env=None, **options):
        arguments = [url] if url else ["--config", config_file(config)] if config else []
        for name, values in ({"listen": "127.0.0.1:0", "admin": "127.0.0.1:0", "workers": 2} | options).items():
            flag = "--" + name.replace("_", "-")
            for value in values if isinstance(values, list) else [values]:
                arguments += [flag] if value is True else [flag, value]
        return Proxy(spawn(BINARY, *arguments, env=env))

    return start


@pytest.fixture
def proxy(start_proxy, upstream):
    """pagewarden in front of `upstream`, with no configuration."""
    return start_proxy(upstream.url)
