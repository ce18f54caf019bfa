import pytest

from tests.services import serving, table

DATA = table(rows=13_000)  # four blocks
ROWS = table(rows=50, seed=1)
SPECS = {
    "paper": {"params": {"search": "paper", "generations": 60}},
    "guided": {},
    "mo-svm": {"method": "mo-svm", "params": {"population": 10}},
}


@pytest.fixture(scope="module")
def one_worker(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("one-worker"), workers=1) as api:
        yield api


@pytest.mark.parametrize("method", SPECS)
def test_scores_depend_on_neither_workers_nor_shards_nor_order(service, one_worker, method):
    content = {"paper": DATA, "guided": table(rows=4200)}.get(method) or table()
    runs = [
        (service, {}),
        (service, {"fitness_shards": 2, "labels": ["y2", "y0", "y1"]}),
        (service, {"fitness_shards": 3}),
        (one_worker, {"fitness_shards": 1, "labels": ["y1", "y2", "y0"]}),
        (one_worker, {"fitness_shards": 3}),
    ]
    datasets = {api: api.dataset(content) for api in (service, one_worker)}
    jobs = [(api, api.train(datasets[api], **SPECS[method], **spec)) for api, spec in runs]
    first, *others = [api.scores(job["id"], ROWS) for api, job in jobs]
    assert others == [first] * 4
