import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import LocalShards
from labelfront.learners.choose import make_learner
from labelfront.learners.guided.params import GuidedParams
from labelfront.stages.local import in_memory
from tests.core.jobs import run_job
from tests.core.readers.files import read

LABELS = 400
_rng = np.random.default_rng(0)
NAMES, FILLERS = (
    ["".join(word) for word in _rng.choice(list("abcdefghijklmnop"), (count, 10))]
    for count in (LABELS, 300)
)


def subjects(rows, seed):
    """Each text holds its label's name inside a compound that no other text has."""
    rng, shares = np.random.default_rng(seed), 1 / (np.arange(LABELS) + 10)
    tags = rng.choice(LABELS, (rows, 2), p=shares / shares.sum())
    texts = [
        " ".join([*(NAMES[tag] + rng.choice(FILLERS) for tag in row), *rng.choice(FILLERS, 12)])
        for row in tags
    ]
    return pd.DataFrame({"body": texts, "tags": [f"{NAMES[a]};{NAMES[b]}" for a, b in tags]})


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    train = read(subjects(1500, 0).to_csv(index=False), labels="tags")
    test = read(subjects(500, 1).to_csv(index=False), like=train)
    made = {}
    for views in (None, ("linear",), ("linear", "names")):
        out = tmp_path_factory.mktemp("job")
        _, results, outcome = run_job(out, train.dataset, test.dataset, params={"views": views})
        made[views] = results, outcome.metrics, load_model(out)
    return made


@pytest.mark.parametrize("views", [None, ("linear", "names")])
def test_names_and_characters_find_what_words_cannot(jobs, views):
    words, blended = (jobs[each][1] for each in (("linear",), views))
    assert blended["test"]["precision_at_1"] > words["test"]["precision_at_1"] + 0.3
    expected = blended["test"]["precision_at_1"]
    assert blended["validation"]["precision_at_1"] == pytest.approx(expected, abs=0.07)


def test_the_search_gives_a_rare_label_the_view_that_serves_it(jobs):
    results = jobs["linear", "names"][0]
    rare = next(result for result in results if len(result.label.positives) == 2)
    shares = rare.fit.details["views"]
    assert shares["names"] > shares["linear"]
    assert sum(shares.values()) == pytest.approx(1, abs=1e-3)


def test_no_number_of_shards_changes_a_bands_search():
    dataset = read(subjects(1500, 0).to_csv(index=False), labels="tags").dataset
    learner = make_learner(GuidedParams(), dataset.info)
    _, data = in_memory(dataset, learner)
    pieces = [learner.share_piece(data, band) for band in range(learner.pieces)]
    sharded = learner.join_pieces(data, pieces, LocalShards(data, 3))
    assert np.ptp(sharded["blends"][1, -1]) > 0
    for name, array in sharded.items():
        np.testing.assert_array_equal(array, data.shared[name])


def test_a_common_label_has_a_search_of_its_own(jobs):
    results = sorted(jobs[None][0], key=lambda result: len(result.label.positives))
    assert results[-1].fit.details["convergence"]
    assert "convergence" not in results[0].fit.details


def test_a_row_scores_alike_alone_and_among_others(jobs):
    model, rows = jobs[None][2], subjects(4, 2)[["body"]]
    alone = np.vstack([model.predict_proba(rows[i : i + 1]) for i in range(4)])
    np.testing.assert_allclose(alone, model.predict_proba(rows), atol=1e-5)


def test_a_rare_label_is_explained_in_full(jobs):
    rows = subjects(4, 2)[["body"]]
    answer = jobs[None][2].answer(rows, top_k=5, scores="predicted", explain=1000)
    entries = answer["explanations"], answer["base_values"], answer["scores"]
    for why, bases, scores in zip(*entries, strict=True):
        sums = [bases[name] + sum(part["contribution"] for part in why[name]) for name in why]
        np.testing.assert_allclose(sums, scores, atol=1e-3)


def test_on_dense_clusters_it_is_near_the_nearest_centroid(tmp_path):
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(LABELS, 256)), rng.integers(LABELS, size=3000)
    rows, Y = centres[classes] + 3 * rng.normal(size=(3000, 256)), np.eye(LABELS)[classes]
    train, test = (from_arrays(rows[part], Y[part]) for part in (slice(2000), slice(2000, None)))
    _, results, outcome = run_job(tmp_path, train, test, params={"views": ["linear"]})
    alone = [result for result in results if len(result.label.positives) == 1]
    assert {result.fit.predictor.weights.nnz for result in alone} == {0}  # They keep no row.
    nearest = (rows[2000:] @ normalize(Y[:2000].T @ rows[:2000]).T).argmax(axis=1)
    peer = np.mean(nearest == classes[2000:])
    assert outcome.metrics["test"]["precision_at_1"] > peer - 0.04 > 0.3
