"""One trained label, as it is stored between the trainer and the artifacts."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import safetensors.numpy

from labelfront.learners.base import Expansion, LabelFit, Predictor
from labelfront.reports.metrics import Confusion
from labelfront.selection.calibration import base_logit, calibrate
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.kernels import Kernel

FORMAT_VERSION = 1
# With no held-out row to fit it on: a margin of 1 is a probability of 0.88.
UNCALIBRATED = (2.0, 0.0)


@dataclass(frozen=True)
class LabelResult:
    name: str
    y: Array  # int8 per training row: 1, 0, or -1 where the value is missing
    fit: LabelFit
    calibration: tuple[float, float]  # probability = sigmoid(slope · score + intercept)

    @classmethod
    def calibrated(cls, name: str, y: Array, fit: LabelFit) -> Self:
        """The result of this fit, with probabilities calibrated on its held-out scores."""
        if is_constant(y):
            return cls(name, y, fit, (0.0, base_logit(y)))
        scores, truths, usable = fit.heldout, y, np.isfinite(fit.heldout) & (y >= 0)
        if not usable.all():
            scores, truths = scores[usable], y[usable]
        return cls(name, y, fit, calibrate(scores, truths) if len(scores) else UNCALIBRATED)

    def with_fit(self, fit: LabelFit) -> Self:
        return self.calibrated(self.name, self.y, fit)

    @cached_property
    def constant(self) -> bool:
        return is_constant(self.y)

    def counts(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "positives": int(np.count_nonzero(self.y == 1)),
            "negatives": int(np.count_nonzero(self.y == 0)),
            "constant": self.constant,
        }

    def summary(self) -> dict[str, Any]:
        """Counts of training rows, and metrics on held-out rows: null where there are none."""
        return self.counts() | {"validation": Confusion.of(self.y, self.fit.heldout).metrics()}

    def to_bytes(self) -> bytes:
        fit, predictor = self.fit, self.fit.predictor
        arrays = {"y": self.y, "heldout": fit.heldout, "bias": predictor.bias}
        arrays |= {f"fit.{name}": array for name, array in fit.arrays.items()}
        if predictor.weights is not None:
            arrays["weights"] = predictor.weights
        if expansion := predictor.expansion:
            arrays |= {"rows": expansion.rows, "coefficients": expansion.coefficients}
        document = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "calibration": self.calibration,
            "kernel": expansion and asdict(expansion.kernel),
            "details": dict(fit.details),
            "notices": [notice.model_dump() for notice in fit.notices],
        }
        text = json.dumps(document, default=lambda value: value.tolist())
        arrays["document"] = np.frombuffer(text.encode(), np.uint8)
        return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = safetensors.numpy.load(content)
        document = json.loads(arrays["document"].tobytes())
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(
                "newer_format",
                f"This label is stored in format {document['format_version']}, and this version "
                f"of Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
            )
        expansion = None
        if document["kernel"]:
            kernel = Kernel(**document["kernel"])
            expansion = Expansion(kernel, arrays["rows"], arrays["coefficients"])
        fit = LabelFit(
            Predictor(arrays["bias"], arrays.get("weights"), expansion),
            arrays["heldout"],
            document["details"],
            {name[4:]: array for name, array in arrays.items() if name.startswith("fit.")},
            [Notice(**notice) for notice in document["notices"]],
        )
        slope, intercept = document["calibration"]
        return cls(document["name"], arrays["y"], fit, (slope, intercept))


def is_constant(y: Array) -> bool:
    """Whether the label lacks positives, or negatives."""
    return not ((y == 1).any() and (y == 0).any())
