"""The decision regions of a front's members, for data with two features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import contourpy
import numpy as np
from markupsafe import Markup

from labelfront.learners.base import LabelFit, Predictor
from labelfront.learners.mosvm.members import local_rows, member_predictor
from labelfront.learners.result import LabelResult
from labelfront.reports.charts.axes import Axis, figure
from labelfront.reports.charts.plot import Plot
from labelfront.reports.charts.svg import BLUE, INK, ORANGE, document, element, shortened, text
from labelfront_runtime.arrays import Array
from labelfront_runtime.block import RawBlock
from labelfront_runtime.messages import counted
from labelfront_runtime.views.preprocessor import Preprocessor

GRID = 96
PANELS, PER_ROW = 6, 3
MOST_ROWS = 1500  # drawn in a panel
_PANEL, _SINGLE, _HEADING = (360, 380), (480, 480), 52
_KERNEL_VALUES = 2**22  # held at a time


def why_not_planar(preprocessor: Preprocessor) -> str | None:
    """Why a model has no picture of its regions, or None if it has one."""
    if preprocessor.features == len(preprocessor.numbers.columns) == 2:
        return None
    has = "text or categories" if preprocessor.terms else counted(preprocessor.features, "feature")
    return f"Decision regions need two number features, and this model has {has}."


def points_of(preprocessor: Preprocessor, blocks: Iterable[RawBlock]) -> Array:
    return np.vstack([preprocessor.numbers.dense(block.numbers) for block in blocks])


@dataclass(frozen=True)
class Regions:
    result: LabelResult
    points: Array  # training rows × 2, preprocessed
    preprocessor: Preprocessor

    def of_member(self, member: int) -> Markup:
        """One member, with its local rows ringed."""
        plot = self._panel(member, [member], _SINGLE)
        return document(f"Decision regions of member {member}", _SINGLE, plot.parts())

    def along_front(self) -> Markup:
        """A few members from global to local. Each rings the local rows since the one before."""
        members = _spread(self.result.fit)
        width, height = _PANEL
        size = width * PER_ROW, _HEADING + height * -(-len(members) // PER_ROW)
        title = f"{shortened(self.result.name, 500)}: decision regions from global to local"
        legend = (
            "Orange rows have the label, and blue rows do not. Ringed are local rows: those that "
            "a member has put right since the panel before."
        )
        parts = [text(title, 12, 22, font_size=16, font_weight=600), text(legend, 12, 42)]
        for index, (before, member) in enumerate(zip([-1, *members], members, strict=False)):
            row, column = divmod(index, PER_ROW)
            panel = self._panel(member, range(before + 1, member + 1), _PANEL)
            corner = f"translate({column * width},{_HEADING + row * height})"
            parts.append(element("g", *panel.parts(), transform=corner))
        return document(title, size, parts)

    def _panel(self, member: int, ringed: Sequence[int], size: tuple[int, int]) -> Plot:
        fit, y = self.result.fit, self.result.label.y
        front = fit.details["front"]
        figures = front["members"][member]
        selected = " (selected)" if member == front["selected"] else ""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        room = 0.04 * (high - low) + 1e-6
        grid = np.linspace(low - room, high + room, GRID, dtype=np.float64)
        ticks = self._raw(grid)
        across, up = (
            Axis.tight(self.preprocessor.feature_name(i), *ticks[[0, -1], i]) for i in (0, 1)
        )
        plot = Plot(f"Member {member}{selected}: C = {figure(figures['C'])}", across, up, size)

        scores = self._scores(member_predictor(fit, member), grid)
        contours = contourpy.contour_generator(
            ticks[:, 0], ticks[:, 1], scores, fill_type="OuterOffset"
        )
        for colour, levels in ((BLUE, (-np.inf, 0.0)), (ORANGE, (0.0, np.inf))):
            shapes = zip(*contours.filled(*levels), strict=True)
            plot.area((o for shape, ends in shapes for o in np.split(shape, ends[1:-1])), colour)

        local = np.unique(np.concatenate([local_rows(fit, each) for each in ringed]))
        shown = np.union1d(_sample(np.flatnonzero(y >= 0)), _sample(local))
        for truth, colour in enumerate((BLUE, ORANGE)):
            xs, ys = self._raw(self.points[shown[y[shown] == truth]]).T
            plot.dots(xs, ys, colour, size=3.5)
        xs, ys = self._raw(self.points[_sample(local)]).T
        plot.rings(xs, ys, INK, radius=3.3)

        errors = f"Error: training {figures['train_error']:.3f}"
        if figures["holdout_error"] is not None:
            errors += f", hold-out {figures['holdout_error']:.3f}"
        plot.key(f"{errors} · {len(local):,} local")
        return plot

    def _raw(self, points: Array) -> Array:
        """Back in the units of the file."""
        return self.preprocessor.numbers.raw(points)

    def _scores(self, predictor: Predictor, grid: Array) -> Array:
        nodes = np.stack(np.meshgrid(*grid.T), axis=-1).reshape(-1, 2)
        scores = np.full(len(nodes), predictor.bias[0])
        if predictor.weights is not None:
            scores += nodes @ predictor.weights[0]
        if expansion := predictor.expansion:
            step = _KERNEL_VALUES // len(nodes)
            for start in range(0, len(expansion.rows), step):
                part = slice(start, start + step)
                vectors = self.points[expansion.rows[part]]
                scores += expansion.kernel(nodes, vectors) @ expansion.coefficients[part]
        return scores.reshape(GRID, GRID)


def _spread(fit: LabelFit) -> list[int]:
    """The front's ends, the selected member, and others at even steps of training error."""
    front = fit.details["front"]
    errors = np.array([member["train_error"] for member in front["members"]])
    points = np.column_stack([errors / max(np.ptp(errors), 1e-9), np.linspace(0, 0.5, len(errors))])
    chosen = {0, front["selected"], len(errors) - 1}
    while len(chosen) < min(PANELS, len(errors)):
        gaps = np.abs(points[:, None] - points[sorted(chosen)]).sum(axis=2).min(axis=1)
        chosen.add(int(gaps.argmax()))
    return sorted(chosen)


def _sample(rows: Array) -> Array:
    if len(rows) <= MOST_ROWS:
        return rows
    return np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)
