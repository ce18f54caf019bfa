"""What the command line does with no service."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from labelfront_api.cli.arguments import settings

TRAIN = ["train", "train.csv", "--labels", "y*", "--out", "out"]


def test_help_loads_nothing_heavy():
    script = """
import atexit, sys
from labelfront_api.cli import main
heavy = {"numpy", "pydantic", "httpx", "fastapi", "ray", "rich", "sqlalchemy"}
atexit.register(lambda: print(heavy & set(sys.modules)))
main()
"""
    shown = subprocess.check_output([sys.executable, "-c", script, "--help"], text=True)
    assert all(command in shown for command in ("serve", "train", "predict", "demo", "runner"))
    assert shown.endswith("set()\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "absent.csv", "--out", "out"], "absent.csv: No such file"),
        (["train", ".", "--out", "out"], "is a folder. Zip it"),
        (["train", "s3://bucket/rows", "--out", "out"], "--url"),
        ([*TRAIN, "--test", "absent.csv"], "absent.csv"),
        ([*TRAIN, "--param", "serach=paper"], "params.serach: there is no such setting"),
        ([*TRAIN, "--param", "generations"], "KEY=VALUE"),
        ([*TRAIN, "--params", "{oops"], "not JSON"),
        ([*TRAIN, "--metric", "auc"], "'f1'"),
        ([*TRAIN, "--split", "customer"], "group=customer"),
        ([*TRAIN, "--column", "x0=colour"], "'category'"),
        ([*TRAIN, "--option", "encoding=klingon"], "not a text encoding"),
        ([*TRAIN, "--only", "y0", "--most-balanced", "1"], "only one"),
        ([*TRAIN, "--only", "y0", "--vocabulary"], "only one"),
        ([*TRAIN, "--url", "ftp://127.0.0.1"], "http://HOST:PORT"),
        ([*TRAIN[:-1], "test.csv/out"], "not a folder"),
        (["inspect", "train.csv"], "y0"),
        (["inspect", "train.csv", "--labels", "y9"], "y9"),
        (["predict", "absent.safetensors", "test.csv"], "no model file"),
        (["predict", "train.csv", "test.csv"], "not a Labelfront model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_before_any_service_starts(cli, arguments, cause):
    ended = cli(*arguments)
    assert (ended.code, ended.out) == (2, "")
    assert cause in ended.err
    assert "Starting" not in ended.err


def test_a_file_of_the_users_is_not_overwritten_by_an_artifact(cli):
    Path("labels.csv").write_text("mine")
    ended = cli(*TRAIN[:-1], ".")
    assert (ended.code, Path("labels.csv").read_text()) == (2, "mine")
    assert "labels.csv would be overwritten" in ended.err


@pytest.mark.parametrize(
    ("kept", "command"),
    [
        ("model.safetensors", ["jobs", "score", "job_1", "train.csv", "--out", "."]),
        ("predictions.parquet", [*TRAIN[:-1], "."]),
    ],
)
def test_a_job_does_not_clear_away_the_results_of_another_kind(cli, kept, command):
    Path("job.json").write_text(json.dumps({"id": "job_1", "artifacts": [kept]}))
    Path(kept).write_text("kept")
    ended = cli(*command)
    assert (ended.code, Path(kept).read_text()) == (2, "kept")
    assert f"{kept} is an earlier job's" in ended.err


def test_parquet_that_broke_off_is_not_written_to_standard_output(tmp_path, released):
    model = next(released.home.glob(f"storage/jobs/{released.id('numeric-guided')}/*/model.s*"))
    (tmp_path / "rows.csv").write_text("a,b,c\n" + "1.5,2,3\n" * 20_000 + "1.5,oops,3\n")
    command = [sys.executable, "-m", "labelfront_api.cli", "predict", model, tmp_path / "rows.csv"]
    ended = subprocess.run([*command, "--format", "parquet"], capture_output=True)
    assert (ended.returncode, ended.stdout) == (2, b"")
    assert b"'oops' is not a number" in ended.stderr


def test_inspect_takes_options_and_shows_names_as_text(cli):
    rows = [f"{i % 7}|{i % 3}|{'[red]x' if i % 2 else chr(27) + '[2J'}" for i in range(20)]
    Path("rows").write_text("\n".join(rows))
    how = ["--option", "names=size,zone,tags", "--options", '{"delimiter": "|"}']
    how += ["--labels", "tags", "--column", "zone=category", "--option", "label_separator=none"]
    found = json.loads(cli("inspect", "rows", *how, "--json").out)
    assert [column["kind"] for column in found["columns"]] == ["number", "category"]
    assert found["label_counts"] == {"[red]x": 10, "\x1b[2J": 10}
    shown = cli("inspect", "rows", *how).out
    assert all(text in shown for text in ("20 rows", "category", "[red]x", r"\x1b[2J"))


def test_labels_may_name_the_label_file(cli):
    Path("names.xml").write_text('<labels><label name="y1"/></labels>')
    found = cli("inspect", "train.csv", "--labels", "names.xml", "--json")
    assert json.loads(found.out)["labels"] == ["y1"]


def test_each_reading_of_an_ambiguous_file_is_printed_as_arguments(cli):
    Path("late.csv").write_text("size,late\n" + "1.5,1\n2.5,0\n3.5,-1\n" * 4)
    ended = cli("inspect", "late.csv", "--labels", "late")
    assert ended.err.splitlines()[-2:] == [
        """  -1 means not scored: --option 'missing=["-1"]'""",
        "  -1 is a class: --option exclusive=true",
    ]


def test_a_list_setting_may_be_written_with_commas():
    assert settings(["views=linear,trees"], "--param") == {"views": ["linear", "trees"]}
