import gzip
import io
import pickle
import threading

import numpy as np
import pandas as pd
import pytest

from labelfront.cancel import Cancelled, stopped_by
from labelfront.dataset.store import LocalStore, MemoryStore
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.choose import make_learner
from labelfront.readers.files import Part, StoredFile
from labelfront.readers.reading import Request
from labelfront.spec import JobSpec
from labelfront.stages.local import train_all
from labelfront.stages.read import read, read_parts
from labelfront.stages.tasks import LocalExecutor, Task
from labelfront_runtime.block import cut_blocks
from labelfront_runtime.errors import InputError
from tests.core.readers import files

ROWS = 400


class Backwards(LocalExecutor):
    """Runs the last task first, and passes tasks and results through pickle, as workers do."""

    in_one_process = False

    def __init__(self):
        super().__init__()
        self.titles = []

    def completed(self, tasks):
        for place, task in reversed(list(enumerate(tasks))):
            self.titles.append(task.title)
            sent = Task(task.title, pickle.loads(pickle.dumps(task.call)))
            ((_, result),) = super().completed([sent])
            yield place, pickle.loads(pickle.dumps(result))


@pytest.fixture
def in_segments(monkeypatch, tmp_path):
    """Read by the stage, check that one process stores the same, and count the segments."""

    def in_segments(contents, labels=None, like=None):
        store, executor = LocalStore(tmp_path), Backwards()
        for name, content in enumerate(contents):
            store.write(str(name), content.encode() if isinstance(content, str) else content)
        sizes = [(tmp_path / str(name)).stat().st_size for name in range(len(contents))]
        parts = [Part(StoredFile(store, str(name), size)) for name, size in enumerate(sizes)]
        request = Request(labels, like=like and like.info.reading)
        with monkeypatch.context() as patch:
            patch.setattr("labelfront.readers.segments.SEGMENT_BYTES", 3000)
            patch.setattr("labelfront.readers.formats.columnar._BYTES_PER_FOOTER_BYTE", 0)
            patch.setattr("labelfront.stages.read._MERGED_AT_ONCE", 3)
            info = read(executor, parts, request, store / "out", store / "scratch").get()
            assert read_parts(parts, alone := MemoryStore(), request) == info
        assert all((store / "out").read(name) == blob for name, blob in alone.files.items())
        dataset = StoredDataset(store / "out")
        return files.Read(list(dataset.blocks), dataset), executor.titles

    return in_segments


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "n": np.arange(ROWS),
            "size": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS).round(2)),
            "day": ["01/02/2024"] * (ROWS - 1) + ["13/02/2024"],
            "note": [f'some "words" on\nrow {row} of all' for row in range(ROWS)],
            "tags": [*rng.choice(["a", "a|b", "b", ""], ROWS - 1), "late"],
        }
    )


def svm(header=""):
    return header + "".join(f"{r % 3} 1:0.{r + 1} {r + 2}:1 777:1.25\n" for r in range(ROWS))


def arff():
    rows = "".join(f"{{0 0.{r}7,1 {r % 7}.125,2 {r % 2}}}\n" for r in range(ROWS))
    return f"@attribute a real\n@attribute b real\n@attribute tags {{0,1}}\n@data\n{rows}"


def row_groups(rows):
    table().to_parquet(sink := io.BytesIO(), row_group_size=rows, compression=None)
    return sink.getvalue()


CONTENTS = {
    "csv": lambda: [table().to_csv(index=False)],
    "crlf gz": lambda: [gzip.compress(table().to_csv(lineterminator="\r\n").encode())],
    "jsonl": lambda: [table().to_json(orient="records", lines=True)],
    "row groups": lambda: [row_groups(50)],
    "one row group": lambda: [row_groups(ROWS)],
    "parts": lambda: ["", *(table()[r : r + 40].to_csv(index=False) for r in range(0, ROWS, 40))],
    "arff": lambda: [arff()],
    "libsvm": lambda: [svm()],
    "with a header": lambda: [svm(f"{ROWS} 800 3\n")],
}


@pytest.mark.parametrize("form", CONTENTS)
def test_segments_give_the_dataset_that_the_whole_gives(in_segments, form):
    contents = CONTENTS[form]()
    labels = None if form in ("libsvm", "with a header") else "tags"
    whole = None
    for _ in range(2):
        like, whole = whole, files.read(contents, labels, like=whole)
        result, titles = in_segments(contents, labels, like)
        assert "Reading segment 2" in titles
        assert titles[-1] == "Finishing the dataset"
        assert (result.info.reading, result.warnings) == (whole.info.reading, whole.warnings)
        assert (result.Y, result.info.label_counts) == (whole.Y, whole.info.label_counts)
        assert np.array_equal(result.dataset.row_hashes(), whole.dataset.row_hashes())
        assert result.info.block_rows == whole.info.block_rows


def test_a_model_is_the_same_wherever_the_segments_end(in_segments, monkeypatch):
    monkeypatch.setattr("labelfront_runtime.block.BLOCK_ROWS", 90)
    monkeypatch.setattr("labelfront_runtime.block.BLOCK_CELLS", 500)
    monkeypatch.setattr("labelfront.views.summary.SAMPLE_ROWS", 200)
    params, models, files_of = JobSpec(dataset="d", params={"views": ["linear"]}).params, [], []
    for form in ("csv", "row groups"):
        dataset = in_segments(CONTENTS[form](), "tags")[0].dataset
        whole = files.read(CONTENTS[form](), "tags").dataset
        assert dataset.info.block_rows == [block.rows for block in cut_blocks(whole.blocks)]
        files_of.append(dataset.info.file_rows)
        results = train_all(LocalExecutor(), dataset, make_learner(params, dataset.info))[1]
        models.append([result.fit.predictor.weights.tobytes() for result in results])
    assert files_of[0] != files_of[1]
    assert models[0] == models[1]


def test_a_cut_within_a_record_is_noticed(in_segments):
    rows = "".join(f'"a long\nnote, number {row}\nends",0.5,{row % 2}\n' for row in range(ROWS))
    content = f'note,a,y\na 5" disk,1,0\n{rows}'
    result, titles = in_segments([content], "y")
    assert titles[-1] == "Reading the data"
    assert result.strings("note") == files.read(content, "y").strings("note")


def test_an_error_has_its_line_in_the_whole_file(in_segments):
    content = "a,y\r\n" + "0.5,1\r\n" * 2000 + "oops,0\r\n" + "1.5,0\r\n" * 500
    with pytest.raises(InputError, match="Line 2002, column 'a'"):
        in_segments([content], "y")
    with pytest.raises(InputError, match="promises 999 rows, and the file has 400"):
        in_segments([svm("999 800 3\n")])


def test_reading_stops_before_the_next_block(tmp_path):
    stop = threading.Event()

    class Stopping(MemoryStore):
        def write(self, name, content):
            super().write(name, content)
            stop.set()

    content = b"a,y\n" + b"0.5,1\n" * 20_000
    (store := LocalStore(tmp_path)).write("rows", content)
    parts = [Part(StoredFile(store, "rows", len(content)))]
    with stopped_by(stop), pytest.raises(Cancelled):
        read_parts(parts, out := Stopping(), Request("y"))
    assert sorted(out.files) == ["block-000000.arrow", "labels-000000.arrow"]


def test_a_parquet_files_footer_is_not_parsed_more_often_the_longer_it_is(monkeypatch, tmp_path):
    monkeypatch.setattr("labelfront.readers.segments.SEGMENT_BYTES", 3000)
    store, segments = LocalStore(tmp_path), []
    for rows in (8000, 32_000):
        cells = np.random.default_rng(0).integers(2, size=(rows, 10))
        content = pd.DataFrame(cells).add_prefix("x").to_parquet(row_group_size=1000)
        store.write("wide", content)
        parts, executor = [Part(StoredFile(store, "wide", len(content)))], Backwards()
        assert (
            read(executor, parts, Request("x0"), store / "out", store / "scratch").get().rows
            == rows
        )
        segments.append(sum(title.startswith("Reading segment") for title in executor.titles))
    assert 1 < segments[1] < 2 * segments[0]
