"""`pagewarden demo`, used as its output says."""

import re
import subprocess

import pytest

from support.process import BINARY, PATIENCE, environment


@pytest.fixture(scope="module")
def output(spawn_for_module):
    demo = spawn_for_module(BINARY, "demo", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
    demo.wait_for_output("Ctrl-C")
    return demo.output


@pytest.mark.parametrize(
    ("path", "verdict"),
    [
        ("/healthy", "complete 250"),
        ("/no-total", "ended 250"),
        ("/empty-page", "more 50 complete 250"),
        ("/missing-page", "incomplete 200 count-mismatch"),
        ("/cursor-loop", "incomplete 150 repeated-cursor"),
        ("/foreign-link", "incomplete 50 foreign-origin"),
        ("/error-503", "incomplete 50 mid-chain-error complete 250"),
        ("/total-changes", "incomplete 249 total-changed"),
        ("/cut-at-100", "unknown 100 at-limit"),
    ],
)
def test_the_table_gives_each_list_its_verdict(output, path, verdict):
    row = re.search(rf"^ *{path} .* of 250(.*)$", output, re.MULTILINE)
    assert row[1].split() == verdict.split()


def test_the_curl_lines_work(output):
    answers = []
    for line in re.findall(r"^ *(curl .*)$", output, re.MULTILINE):
        assert re.findall(r"://([^:/]+)", line) == ["127.0.0.1"]
        done = subprocess.run(line, shell=True, env=environment(), capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        answers.append(done.stdout)
    *pages, metrics = answers
    states = [re.search(r"(?i)x-pagination-state: (\w+)", page)[1] for page in pages]
    assert states == ["more", "more", "incomplete", "unknown"]
    assert 'pagewarden_flags_total{flag="foreign-origin"' in metrics
