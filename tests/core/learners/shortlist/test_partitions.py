import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from labelfront.checksums import Damaged
from labelfront.dataset.matrices import from_arrays
from labelfront.dataset.store import MemoryStore
from labelfront.learners.choose import make_learner
from labelfront.learners.guided.params import GuidedParams
from labelfront.learners.shortlist import partitions
from labelfront.learners.shortlist.partitions import Partitions
from labelfront.learners.shortlist.topics import topics_of
from labelfront.stages import corpora
from labelfront.stages.begin import begin
from labelfront.stages.local import train_all
from labelfront.stages.preparation import Preparation
from labelfront.stages.tasks import LocalExecutor
from tests.core.learners.shortlist.problems import prepared, tagged

VALUES = 20_000


class SmallNodes(LocalExecutor):
    room = capacity = 0


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    for module in (partitions, corpora):
        monkeypatch.setattr(module, "PARTITION_VALUES", VALUES)


@pytest.fixture(scope="module")
def problem():
    X, Y = tagged(9000)
    Y = Y.toarray()
    Y[::50] = np.nan
    return X, Y


def test_a_partition_has_its_labels_positives_and_the_hold_out_and_stays_small(problem):
    learner, _, data = prepared(*problem)
    found, ones = Partitions.from_shared(data.shared), np.nan_to_num(problem[1]) > 0
    sizes = np.concatenate([np.diff(block.indptr) for block in data.blocks])
    held = np.setdiff1d(np.flatnonzero(data.split.holdout), data.unlabelled)
    assert found.size > 3
    assert np.array_equal(found.partition_of_label < 0, ones.sum(axis=0) >= learner.budget.all_rows)
    for partition in range(found.size):
        rows = found.rows_of(partition)
        positives = np.flatnonzero(ones[:, found.partition_of_label == partition].any(axis=1))
        assert np.isin(np.append(positives, held), rows).all()
        assert not np.isin(rows, data.unlabelled).any()
        assert 0.9 * VALUES < sizes[np.setdiff1d(rows, held)].sum() <= VALUES


def test_the_order_of_the_labels_has_no_part_in_the_partitions(problem):
    X, Y = problem
    order = np.random.default_rng(0).permutation(Y.shape[1])
    first, second = (Partitions.from_shared(prepared(X, y)[2].shared) for y in (Y, Y[:, order]))
    trained = np.nansum(Y[:, order], axis=0) > 0
    assert np.array_equal(first.partition_rows, second.partition_rows)
    assert np.array_equal(
        first.partition_of_label[order][trained], second.partition_of_label[trained]
    )


def test_topics_are_found():
    rng = np.random.default_rng(0)
    topics = rng.integers(3, size=900)
    words = np.c_[100 * topics[:, None] + rng.integers(100, size=(900, 9)), np.full(900, 300)]
    X = sparse.coo_array((np.ones(9000), (np.arange(900).repeat(10), words.ravel()))).tocsr()
    found, _ = topics_of(prepared(X, topics[:, None] > 0, views=["linear"])[2], 3)
    assert adjusted_rand_score(topics, found) > 0.9


def hit_rate(results):
    """Of the rare labels' held-out positives, the share that their models rank first."""
    hits = total = 0
    for result in results:
        heldout = result.fit.heldout
        if len(result.label.positives) < 50 and len(heldout.rows):
            y = result.label.truth(heldout.rows)
            count = y.sum() + heldout.unlisted_positives
            hits, total = hits + y[np.argsort(-heldout.scores)[:count]].sum(), total + count
    return hits / total


def test_partitions_cost_little_quality_and_no_nodes_size_changes_a_label(problem, monkeypatch):
    dataset = from_arrays(*problem, None)
    learner = make_learner(GuidedParams(), dataset.info)
    divided, on_use = (
        list(train_all(executor, dataset, learner)[1])
        for executor in (LocalExecutor(), SmallNodes())
    )
    for one, other in zip(divided, on_use, strict=True):
        assert np.array_equal(one.fit.heldout.scores, other.fit.heldout.scores)
        assert np.array_equal(one.fit.predictor.bias, other.fit.predictor.bias)
    monkeypatch.undo()
    assert hit_rate(divided) > 0.9 * hit_rate(train_all(LocalExecutor(), dataset, learner)[1]) > 0.4


def test_rows_that_went_through_storage_make_the_same_corpus_or_are_known_as_damaged(problem):
    dataset, scratch = from_arrays(*problem, None), MemoryStore()
    learner = make_learner(GuidedParams(), dataset.info)
    preparation = Preparation(dataset, MemoryStore(), 0)
    direct, dealt = (
        begin(executor, preparation, learner, None, None, scratch=scratch).load().get().data()
        for executor in (LocalExecutor(), SmallNodes())
    )
    assert len(scratch.files) > 1
    for one, other in zip(direct.corpora, dealt.corpora, strict=True):
        assert all(map(np.array_equal, one, other))
    scratch.files.popitem()
    with pytest.raises(Damaged):
        dealt.corpora[0]
