"""Models that are put together from made-up predictors, over features that stay as they are."""

import numpy as np
from scipy import sparse

from labelfront import load_model
from labelfront.dataset.matrices import from_arrays
from labelfront.learners.base import HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.columns import ResultColumns
from labelfront.learners.opposites import placeholder
from labelfront.learners.result import LabelResult
from labelfront.model.pieces import write_piece
from labelfront.model.writing import join, lay_out
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.views.numbers import NumberMap
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.weights import rounded


def result_of(name, predictor):
    """None stands for the opposite of the other label."""
    label = Label.of(name, np.array([0, 1]))
    fit = predictor and LabelFit(predictor, HeldOutScores.none())
    return LabelResult(label, fit) if fit else placeholder("other", label)


def model_of(
    folder,
    predictors,
    features,
    decisions=None,
    piece_labels=1000,
    dense=False,
    section_pieces=1000,
):
    schema = from_arrays(np.eye(2, features), [0, 1]).info.reading
    numbers = NumberMap.plain(np.arange(features), *np.zeros((2, features)), np.ones(features))
    preprocessor = Preprocessor(schema, numbers, (), not dense)
    named = [result_of(f"label {place}", each).packed() for place, each in enumerate(predictors)]
    folder.mkdir(exist_ok=True)
    pieces = []
    for first in range(0, len(named), piece_labels):
        pieces.append(folder / f"piece-{first}")
        write_piece(
            pieces[-1], ResultColumns.batches(named[first : first + piece_labels]), features
        )
    sections = []
    for first in range(0, len(pieces), section_pieces):
        sections.append(folder / f"section-{first}")
        lay_out(sections[-1], pieces[first : first + section_pieces], features)
    decisions = decisions or Decisions(
        np.tile([1.0, 0.0], (len(named), 1)), np.zeros(len(named), "f")
    )
    join(folder / "model.safetensors", sections, preprocessor, decisions, [], {})
    return load_model(folder)


def pruned(labels, features, each, bits=None, seed=0):
    """Predictors with about `each` weights, most of them on the first features."""
    rng, predictors = np.random.default_rng(seed), []
    for _ in range(labels):
        places = np.unique((features * rng.random(each) ** 3).astype(np.int32))
        values = rng.standard_normal(len(places), np.float32)
        parts = (rounded(values, bits) if bits else values, places, [0, len(places)])
        predictors.append(Predictor(rng.normal(-1, size=1), sparse.csr_array(parts, (1, features))))
    return predictors
