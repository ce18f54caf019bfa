"""The manual's examples run as they are written, and its links lead somewhere."""

import ast
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from labelfront import load_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def example(page, heading):
    """The first block of code under the heading."""
    section = (ROOT / page).read_text().partition(f"\n## {heading}\n")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.S)[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reader")


@pytest.fixture(scope="module")
def run(service, folder):
    """Runs a command where a reader has run the demo, and gives the lines that it printed."""
    environment = os.environ | {"LABELFRONT_URL": service.url, "no_proxy": "127.0.0.1"}

    def run(*command):
        ended = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.splitlines()

    run(sys.executable, "-m", "labelfront_api.cli", "demo")
    return run


def test_the_curl_walk_through(run, folder):
    printed = run("bash", "-euo", "pipefail", "-c", example("README.md", "Over HTTP"))
    metrics, predictions = map(ast.literal_eval, printed[-2:])
    assert metrics["validation"]["macro_f1"] > 0.8
    rows = folder / "labelfront-demo/data/demo-test.csv"
    assert predictions == load_model(folder / "model.safetensors").predict_labels(rows)


def test_the_life_of_a_model(run, folder, service):
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/lifecycle.md").read_text(), re.S)
    script = [
        f'labelfront() {{ {shlex.quote(sys.executable)} -m labelfront_api.cli "$@"; }}',
        *steps,
    ]
    printed = run(
        "bash", "-euo", "pipefail", "-c", "\n".join([*script, "echo $FIRST $SECOND $CAREFUL"])
    )
    first, second, careful = printed[-1].split()
    history = service.http.get("/v1/models/digits").json()["history"]
    service.http.delete("/v1/models/digits")
    assert [version["job"] for version in history] == [first, careful, first]
    assert any('"contribution"' in line for line in printed)
    assert {"drift.json", "review.csv", "metrics.json"} <= set(os.listdir(folder / "february"))
    before, after = (service.job(job)["metrics"]["test"] for job in (first, second))
    assert after["macro_f1"] > before["macro_f1"]
    loose, strict = (
        next(label for label in service.labels(job) if label["name"] == "has a loop")["metrics"]
        for job in (second, careful)
    )
    assert strict["test"]["recall"] < loose["test"]["recall"]


@pytest.mark.parametrize(
    ("page", "heading", "last_line"),
    [
        ("README.md", "From Python", r"\[\[.*'has a loop'.*\]\]"),
        ("docs/python.md", "Client", r"\[\[.*'(red|green|blue)'.*\]\]"),
        ("docs/python.md", "Estimators", r"\{'kernel': '\w+'\}"),
        ("docs/python.md", "The optimiser", r"\[ ?-?0\.\d* +-?0\.\d* +-?1\. *\]"),
    ],
)
def test_a_python_example(run, page, heading, last_line):
    assert re.fullmatch(last_line, run(sys.executable, "-c", example(page, heading))[-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
