"""A label's front of SVMs, and the errors along it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from labelfront.reports.charts.axes import Axis, figure
from labelfront.reports.charts.plot import Plot
from labelfront.reports.charts.svg import BLUE, GREEN, INK, ORANGE
from labelfront_runtime.arrays import Array


@dataclass(frozen=True)
class FrontCharts:
    """With an `inspected` member, that one is marked, and each links to `?member=` its place."""

    front: Mapping[str, Any]
    inspected: int | None = None

    def objectives(self, title: str = "The front") -> Markup:
        quadratic, alpha_sum = self._column("quadratic"), self._column("alpha_sum")
        plot = Plot(
            title,
            _fitting("Quadratic term αᵀQα", quadratic),
            _fitting("Σα", alpha_sum),
        )
        plot.line(quadratic, alpha_sum)
        plot.dots(quadratic, alpha_sum)
        if len(quadratic) > 1:
            plot.note("global: the widest margin", quadratic[0], alpha_sum[0])
            plot.note("local", quadratic[-1], alpha_sum[-1])
        plot.key(f"Members: {len(quadratic)}", BLUE)
        for name, (member, colour) in self._marked().items():
            plot.rings(quadratic[[member]], alpha_sum[[member]], colour)
            plot.key(f"{name}: {member}", colour)
        if self.inspected is not None:
            plot.links(quadratic, alpha_sum, self._targets())
        return plot.svg()

    def errors(self, title: str = "Error along the front") -> Markup:
        along = self._column("C")
        axis = Axis.logarithmic("Equivalent C (from global to local)", along)
        if (np.diff(along, prepend=0) <= 0).any():  # the slides' members are in no order of C
            along = np.arange(len(along))
            axis = Axis.linear("Member (from global to local)", along, whole=True)
        train, holdout = self._column("train_error"), self._column("holdout_error")
        plot = Plot(title, axis, Axis.linear("Error", [0, *train, *holdout]))
        for name, errors, colour in (("Training", train, BLUE), ("Hold-out", holdout, ORANGE)):
            if not np.isnan(errors).all():
                plot.line(along, errors, colour)
                plot.dots(along, errors, colour, size=3.5)
                plot.key(name, colour)
        for name, (member, colour) in self._marked().items():
            plot.rule(along[member], colour)
            plot.key(f"{name}: {member}", colour)
        if self.inspected is not None:
            plot.links(along, None, self._targets())
        return plot.svg()

    def _column(self, name: str) -> Array:
        return np.array([member[name] for member in self.front["members"]], dtype=float)

    def _marked(self) -> dict[str, tuple[int, str]]:
        marked = {"Selected": (self.front["selected"], GREEN)}
        if self.inspected is not None and self.inspected != self.front["selected"]:
            marked["Inspected"] = self.inspected, INK
        return marked

    def _targets(self) -> dict[str, str]:
        return {
            f"?member={index}#front": f"Member {index}: C = {figure(member['C'])}"
            for index, member in enumerate(self.front["members"])
        }


def _fitting(label: str, values: Array) -> Axis:
    """Logarithmic where a linear axis would crowd most members into a corner."""
    positive = values[values > 0]
    if len(positive) and positive.max() > 100 * positive.min():
        return Axis.logarithmic(label, values)
    return Axis.linear(label, values)
