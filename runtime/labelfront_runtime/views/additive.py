"""The additive view: each number as a few ramps, whose weights draw a curve."""

from dataclasses import dataclass

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.views.attribution import Addends, Attribution, Sources
from labelfront_runtime.views.base import FeatureMap, Graph, ViewInput, dense, require
from labelfront_runtime.views.numbers import select


@dataclass(frozen=True)
class AdditiveMap(FeatureMap):
    """Feature j rises by `factor` as the linear feature `inputs[j]` goes from `starts[j]` to
    `stops[j]`, and is level elsewhere."""

    view = "additive"

    inputs: Array  # int64
    starts: Array
    stops: Array
    means: Array  # of the ramps from 0 to 1
    factor: float

    @property
    def features(self) -> int:
        return len(self.inputs)

    def transform(self, rows: ViewInput) -> Array:
        used, indices = np.unique(self.inputs, return_inverse=True)
        values = dense(select(rows.linear, used)).take(indices, axis=1)
        ramps = np.clip((values - self.starts) / (self.stops - self.starts), 0, 1)
        return np.asarray((ramps - self.means) * self.factor, np.float32)

    def attribute(self, rows: ViewInput, addends: Addends, sources: Sources) -> Attribution:
        return addends.shared(sources, sources.of_feature[self.inputs][addends.features])

    def check(self, linear_features: int, texts: list[str]) -> None:
        shapes = {part.shape for part in (self.inputs, self.starts, self.stops, self.means)}
        require(shapes == {(self.features,)} and self.inputs.dtype == np.int64, "ramps are missing")
        require(((self.inputs >= 0) & (self.inputs < linear_features)).all(), "a ramp has no input")
        require((self.starts < self.stops).all(), "a ramp has no width")

    def to_onnx(self, graph: Graph, linear: str) -> str:
        values = graph.op("Sub", graph.op("Gather", linear, self.inputs, axis=1), self.starts)
        ramps = graph.op("Clip", graph.op("Div", values, self.stops - self.starts), 0.0, 1.0)
        factors = np.full(self.features, self.factor)
        return graph.double(
            graph.single(graph.op("Mul", graph.op("Sub", ramps, self.means), factors))
        )
