"""The manual's examples run as they are written, and its links lead somewhere."""

import ast
import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from labelfront import load_model

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, heading=None):
    """The language and the text of each block of code, from the heading on."""
    text = (ROOT / page).read_text()
    return re.findall(
        r"```(\w+)\n(.*?)```", text.split(f"# {heading}\n")[1] if heading else text, re.S
    )


def example(page, heading):
    return blocks(page, heading)[0][1]


@pytest.fixture
def run(service, tmp_path):
    """Runs commands in a folder that is like a checkout, and gives the lines that they printed."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    (tmp_path / ".venv/bin/activate").write_text(
        f'python() {{ {shlex.quote(sys.executable)} "$@"; }}\n'
        'labelfront() { python -m labelfront_api.cli "$@"; }\n'
    )
    environment = os.environ | {"LABELFRONT_URL": service.url, "no_proxy": "127.0.0.1"}

    def run(*steps):
        script = ["source .venv/bin/activate"]
        for language, code in steps:
            script.append(code if language == "sh" else f"python -c {shlex.quote(code)}")
        command = ["bash", "-euo", "pipefail", "-c", "\n".join(script)]
        ended = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.splitlines()

    return run


@pytest.fixture
def follow(run, tmp_path):
    """Follows a guide, which must show the files and the output that its reader gets."""

    def without_figures(lines):
        # Their last digits differ from one kind of CPU to another.
        return {" ".join(re.sub(r"\d\.\d+", "", line).split()) for line in lines}

    def follow(guide, *more):
        found = blocks(f"docs/guides/{guide}.md")
        printed = run(*(block for block in found if block[0] in ("sh", "python")), *more)
        files = [path.read_text() for path in tmp_path.glob("*.csv")]
        for language, shown in found:
            if language == "text":
                assert without_figures(shown.splitlines()) <= without_figures(printed)
            elif language == "csv":
                assert any(file.startswith(shown) for file in files)
        return printed

    return follow


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_guide_to_tagging_tickets(follow, service, tmp_path):
    first, third = follow("tickets", ("sh", "echo $FIRST $THIRD"))[-1].split()
    history = service.http.get("/v1/models/tickets").json()["history"]
    service.http.delete("/v1/models/tickets")
    assert [version["job"] for version in history] == [first, third, first]

    before, after = (rows_of(tmp_path / name) for name in ("tagged.csv", "march/predictions.csv"))
    assert [row["score:bug"] for row in before] == [row["score:bug"] for row in after]
    tags = [{tag for row in rows for tag in row["labels"].split(",")} for rows in (before, after)]
    assert (tags[0] - tags[1] - {""}, tags[1] - tags[0] - {""}) == ({"fax"}, {"outage"})


def test_the_guide_to_indexing(follow, tmp_path):
    follow("vocabulary")
    suggested = [row["labels"].split(",") for row in rows_of(tmp_path / "suggestions.csv")]
    assert [len(subjects) for subjects in suggested] == [5] * 50


def test_the_guide_to_the_papers(follow, public_data, tmp_path):
    follow("papers")
    for plot in ("front", "errors", "regions"):
        assert (tmp_path / f"{plot}.svg").read_text().rstrip().endswith("</svg>")
    paper, default = (
        json.loads((tmp_path / name / "metrics.json").read_text())["test"]["macro_f1"]
        for name in ("paper", "default")
    )
    assert 0.58 < paper < default


def test_the_curl_walk_through(run, tmp_path):
    printed = run(("sh", "labelfront demo"), blocks("docs/api.md", "A first job")[0])
    metrics, predictions = map(ast.literal_eval, printed[-2:])
    assert metrics["validation"]["macro_f1"] > 0.8
    rows = tmp_path / "labelfront-demo/data/demo-test.csv"
    assert predictions == load_model(tmp_path / "model.safetensors").predict_labels(rows)


@pytest.mark.parametrize(
    ("page", "heading", "last_line"),
    [
        ("README.md", "From Python", r"\[\['billing'\]\]"),
        ("docs/python.md", "Client", r"\[\[.*'(red|green|blue)'.*\]\]"),
        ("docs/python.md", "Estimators", r"\{'kernel': '\w+'\}"),
        ("docs/python.md", "The optimiser", r"\[ ?-?0\.\d* +-?0\.\d* +-?1\. *\]"),
    ],
)
def test_a_python_example(run, page, heading, last_line):
    assert re.fullmatch(last_line, run(blocks(page, heading)[0])[-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
