import numpy as np
import pandas as pd
import pytest

from labelfront import load_model
from labelfront.readers.union import Part, unite
from labelfront.spec import JobSpec
from labelfront.stages.checks import check_spec
from labelfront_runtime.errors import InputError
from tests.core.jobs import run_job
from tests.core.readers.files import read
from tests.core.vocabulary import NAMES, VOCABULARY, rows_about


def as_columns(rows):
    return rows[["body"]].join(rows["tags"].str.get_dummies())


@pytest.fixture
def names(tmp_path):
    path = tmp_path / "names.csv"
    path.write_text("\n".join(["id,name", *map(",".join, NAMES.items()), "p6,"]))
    return path


@pytest.mark.parametrize(
    ("most", "form", "given"),
    [(2, pd.DataFrame, "tags"), (1, pd.DataFrame, "tags"), (2, as_columns, "p*")],
)
def test_a_label_with_no_row_is_suggested_by_its_name(tmp_path, names, most, form, given):
    train = form(rows_about(["p1", "p2", "p3"], 200, most)).to_csv(index=False)
    dataset, test = (
        read(train, labels=given, label_file=names).dataset,
        rows_about([*NAMES], 60, most),
    )
    assert dataset.info.labels == ["p1", "p2", "p3"]
    assert list(dataset.info.unused_labels) == ["p4", "p5"]

    def tested(like):
        return read(form(test).to_csv(index=False), like=like).dataset

    out, params = tmp_path / "out", {"views": ["linear"]}
    run, _, outcome = run_job(out, dataset, tested, labels=VOCABULARY, params=params)
    model = load_model(out)
    assert model.titles == NAMES
    assert [each["positives"] for each in outcome.labels[3:]] == [0, 0]
    assert not any(each["constant"] for each in outcome.labels)
    assert run.test.info.unseen_positives == 0
    assert min(each["test"]["f1"] for each in outcome.labels[3:]) > 0.9
    truth, chances = as_columns(test)[["p4", "p5"]] > 0, model.predict_proba(test[["body"]])[:, 3:]
    assert chances[~truth].max() < 0.05 < 0.5 < chances[truth].min()


def test_an_unused_label_keeps_its_nearest_named_parent(tmp_path):
    names = tmp_path / "names.csv"
    names.write_text("id,name,parent\np1,Glacier,land\nland,Land,\nx,,land\np4,Rainforest,x\n")
    dataset = read(
        rows_about(["p1", "p2"], 30).to_csv(index=False), labels="tags", label_file=names
    )
    info = unite([Part("ds", dataset.dataset.info)], by_name=True)
    assert info.labels == ["p1", "p2", "p4", "land"]
    assert info.label_parents == {"p1": ["land"], "p4": ["land"]}
    assert not info.reading.found.unseen_parents.get("p4")
    assert not any(info.label_missing)


@pytest.mark.parametrize(
    ("code", "spec"),
    [
        ("names_unsupported", {"method": "mo-svm"}),
        ("names_unsupported", {"params": {"search": "paper"}}),
        ("no_text", {"split": {"group": "body"}}),
        ("no_vocabulary", {}),
    ],
)
def test_a_job_that_cannot_use_names_is_refused(names, code, spec):
    rows = rows_about(["p1", "p2"], 60).assign(size=np.arange(60) % 7 / 2).to_csv(index=False)
    info = read(rows, labels="tags", label_file=names if spec else None).dataset.info
    job = JobSpec(dataset="ds", labels=VOCABULARY, **spec)
    with pytest.raises(InputError) as raised:
        check_spec(unite([Part("ds", info)], by_name=True), job)
    assert raised.value.code == code


def test_an_untried_name_cannot_keep_a_promised_precision(tmp_path, names):
    rows = rows_about(["p1", "p2"], 200).replace({"Glacier": "ice", "Volcano": "lava"}, regex=True)
    dataset = read(rows.to_csv(index=False), labels="tags", label_file=names).dataset
    promise = {"metric": "recall_at_precision", "min_precision": 0.8}
    for name, params, expected in (("f1", {}, ["p5"]), ("promise", promise, [])):
        run_job(tmp_path / name, dataset, labels=VOCABULARY, params=params | {"views": ["linear"]})
        answer = load_model(tmp_path / name).answer([{"body": "a map of the lagoon"}])
        assert answer["predictions"] == [expected]
