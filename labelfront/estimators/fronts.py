"""A fitted label's front, which draws the plots of the MO-SVM paper."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labelfront.learners.result import LabelResult
from labelfront.model import Model
from labelfront.reports.charts.fronts import FrontCharts
from labelfront.reports.charts.regions import Regions, why_not_planar
from labelfront_runtime.arrays import Array


@dataclass(frozen=True)
class Picture:
    """An SVG picture. A notebook shows it inline."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> Path:
        if (file := Path(path)).suffix.lower() != ".svg":
            raise ValueError(f"The picture is SVG, so {file.name!r} must end in .svg.")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.svg, encoding="utf-8")
        return file

    def __repr__(self) -> str:
        return "<SVG picture: show it in a notebook, or call .save('name.svg')>"

    def _repr_svg_(self) -> str:
        return self.svg


class Front(dict[str, Any]):
    """A label's `members` from global to local, and which of them is `selected`."""

    def __init__(self, result: LabelResult, model: Model, points: Array | None) -> None:
        """`points` are the preprocessed training rows, if they have two features."""
        super().__init__(result.fit.details["front"])
        self._name, self._model = result.name, model
        self._drawn = None if points is None else (result, points)

    def plot_front(self) -> Picture:
        """The two objectives of every member."""
        return Picture(str(FrontCharts(self).objectives(f"{self._name}: the front")))

    def plot_errors(self) -> Picture:
        """Training and hold-out error along the front. Where they part, overfitting begins."""
        return Picture(str(FrontCharts(self).errors(f"{self._name}: error along the front")))

    def plot_regions(self, member: int | None = None) -> Picture:
        """Decision regions from global to local, or one member's. `X` must have two columns."""
        preprocessor, count = self._model.preprocessor, len(self["members"])
        if self._drawn is None:
            raise ValueError(why_not_planar(preprocessor))
        regions = Regions(*self._drawn, preprocessor)
        if member is None:
            return Picture(str(regions.along_front()))
        if member not in range(-count, count):
            raise ValueError(f"The front has the members 0 to {count - 1}, and no {member!r}.")
        return Picture(str(regions.of_member(int(member) % count)))
