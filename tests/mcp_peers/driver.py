"""Drives an SDK's client, which runs in a process of its own and serves many tests."""

import json
import select
import subprocess
import sys
from pathlib import Path

from support.process import PATIENCE, environment

HERE = Path(__file__).parent


def command(sdk, role):
    if sdk == "python":
        return [sys.executable, HERE / f"python_{role}.py"]
    assert (HERE / "node_modules").is_dir(), "the TypeScript SDK is missing: tests/run installs it"
    return ["node", HERE / f"typescript_{role}.mjs"]


class SdkError(Exception):
    """What the SDK raised. `code` is None unless it was a JSON-RPC error."""

    def __init__(self, message, code=None, data=None):
        super().__init__(message)
        self.code, self.data = code, data


class Driver:
    """After each command, `events` has the callbacks that ran, and `exchanges` the POST requests that were made."""

    def __init__(self, sdk):
        self.sdk = sdk
        self.child = None

    def run(self, *words):
        if self.child is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.child = subprocess.Popen(command(self.sdk, "client"), env=environment(), encoding="utf-8", **pipes)
        print(json.dumps(words), file=self.child.stdin, flush=True)
        line = select.select([self.child.stdout], [], [], PATIENCE)[0] and self.child.stdout.readline()
        if not line:
            self.stop()
            raise AssertionError(f"the {self.sdk} client hung or died on {words}")
        outcome = json.loads(line)
        self.events, self.exchanges = outcome["events"], outcome["exchanges"]
        if "error" in outcome:
            raise SdkError(**outcome["error"])
        return outcome["result"]

    def open(self, url, revision, token):
        self.connection = url, revision, token
        assert self.run("open", *self.connection) == revision

    def close(self):
        if self.child:
            self.run("close")

    def reopen(self):
        self.close()
        self.open(*self.connection)

    def stop(self):
        if self.child:
            self.child.kill()
            self.child.communicate()
            self.child = None

    def page(self, method, *cursor):
        return self.run("page", method, *cursor)

    def tools(self):
        """Reads all of tools/list, from which the SDK learns the schemas to validate with."""
        return self.run("tools")

    def call(self, name, **arguments):
        return self.run("call", name, arguments)
