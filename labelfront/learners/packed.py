"""A trained label as a flat row of numbers and bytes, which is quick to store and to join."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np

from labelfront.dataset.codec import pack, unpack
from labelfront.learners.base import Expansion, HeldOutScores, Label, LabelFit, Predictor
from labelfront.learners.voters import PackedVoter, Voters, packed_voters
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import Notice
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.views.trees import Trees


class Packed(NamedTuple):
    """The order of the fields is part of the stored format."""

    name: str
    rows: int
    unlabelled: int
    by_name: bool
    positives: bytes  # uint32
    missing: bytes  # uint32
    listed: bytes  # uint32, or a bit for each row if that is shorter
    scores: bytes  # float32
    unlisted_negatives: int
    unlisted_positives: int
    thresholds: bytes  # float32
    signal: bool
    calibration: tuple[float, float] | None
    bias: bytes  # float64
    compressed: bool
    features: int
    sparse: bool  # whether the weights came as CSR
    voters: Sequence[PackedVoter]
    remarks: bytes  # the details and the notices, which many labels have in common
    extras: bytes  # what few labels have: an expansion, trees, and the fit's arrays

    @classmethod
    def of(cls, label: Label, fit: LabelFit) -> Self:
        predictor, heldout, weights = fit.predictor, fit.heldout, fit.predictor.weights
        return cls(
            label.name,
            label.rows,
            label.unlabelled,
            label.by_name,
            label.positives.astype(np.uint32).tobytes(),
            label.missing.astype(np.uint32).tobytes(),
            _listed(heldout.rows, label.rows),
            heldout.scores.astype(np.float32, copy=False).tobytes(),
            heldout.unlisted_negatives,
            heldout.unlisted_positives,
            b"" if fit.thresholds is None else fit.thresholds.astype(np.float32).tobytes(),
            fit.signal,
            fit.calibration,
            predictor.bias.astype(np.float64, copy=False).tobytes(),
            predictor.compressed,
            0 if weights is None else weights.shape[1],
            not isinstance(weights, np.ndarray),
            () if weights is None else packed_voters(weights),
            pack((dict(fit.details), [notice.model_dump() for notice in fit.notices]), {}),
            _extras(fit) if predictor.expansion or predictor.trees or fit.arrays else b"",
        )

    def label(self) -> Label:
        positives, missing = _rows(self.positives), _rows(self.missing)
        return Label(
            self.name, self.rows, positives, missing, self.unlabelled, by_name=self.by_name
        )

    def heldout(self) -> HeldOutScores:
        rows, scores = _rows(self.listed_rows()), np.frombuffer(self.scores, np.float32)
        return HeldOutScores(rows, scores, self.unlisted_negatives, self.unlisted_positives)

    def fit(self) -> LabelFit:
        expansion, trees, arrays = self.unpacked_extras()
        details, notices = unpack(self.remarks)[0]
        weights = None
        if self.voters:
            weights = Voters.of(self.voters, self.features).weights(sparse=self.sparse)
        return LabelFit(
            Predictor(np.frombuffer(self.bias), weights, expansion, trees, self.compressed),
            self.heldout(),
            np.frombuffer(self.thresholds, np.float32) if self.thresholds else None,
            self.signal,
            self.calibration and (self.calibration[0], self.calibration[1]),
            details,
            arrays,
            [Notice(**notice) for notice in notices],
        )

    def listed_rows(self) -> bytes:
        """As uint32."""
        if len(self.listed) == len(self.scores):
            return self.listed
        mask = np.unpackbits(np.frombuffer(self.listed, np.uint8)).view(bool)
        return np.flatnonzero(mask).astype(np.uint32).tobytes()

    def unpacked_extras(self) -> "Extras":
        return extras_in(*unpack(self.extras)) if self.extras else (None, None, {})


Extras = tuple[Expansion | None, Trees | None, dict[str, Array]]


def extras_in(kernel: dict[str, Any] | None, arrays: dict[str, Array]) -> Extras:
    return (
        Expansion(Kernel(**kernel), arrays["rows"], arrays["coefficients"]) if kernel else None,
        Trees.from_arrays(arrays) if "trees.value" in arrays else None,
        {name[4:]: array for name, array in arrays.items() if name.startswith("fit.")},
    )


def _extras(fit: LabelFit) -> bytes:
    expansion, trees = fit.predictor.expansion, fit.predictor.trees
    arrays = {f"fit.{name}": array for name, array in fit.arrays.items()}
    if expansion:
        arrays |= {"rows": expansion.rows, "coefficients": expansion.coefficients}
    return pack(expansion and asdict(expansion.kernel), arrays | (trees.arrays() if trees else {}))


def _listed(rows: Array, count: int) -> bytes:
    if 4 * len(rows) <= -(-count // 8):
        return rows.astype(np.uint32).tobytes()
    mask = np.zeros(count, bool)
    mask[rows] = True
    return np.packbits(mask).tobytes()


def _rows(content: bytes) -> Array:
    return np.frombuffer(content, np.uint32).astype(np.int64)
