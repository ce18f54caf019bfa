"""A pair of axes, and marks drawn on them in the data's units."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from labelfront.reports.charts.axes import Axis
from labelfront.reports.charts.svg import (
    BLUE,
    INK,
    LETTER_WIDTH,
    document,
    element,
    shortened,
    text,
)
from labelfront_runtime.arrays import Array

SIZE = (480, 330)
_RIGHT, _TOP, _BOTTOM = 26, 54, 44


class Plot:
    """Marks are stacked in the order in which they are added."""

    def __init__(self, title: str, x: Axis, y: Axis, size: tuple[int, int] = SIZE) -> None:
        self._title, self._x, self._y, self._size = title, x, y, size
        self._left = 34 + LETTER_WIDTH * max(map(len, y.ticks.values()), default=0)
        self._right, self._bottom = size[0] - _RIGHT, size[1] - _BOTTOM
        self._marks: list[Markup] = []
        self._legend: list[Markup] = []

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str = BLUE) -> None:
        path = "M" + " ".join(self._points(xs, ys))
        self._stroke(path, colour, 2, stroke_linejoin="round")

    def track(self, xs: ArrayLike, ys: ArrayLike, colour: str) -> None:
        """A broad, pale line, which still shows where another runs on top of it."""
        path = "M" + " ".join(self._points(xs, ys))
        self._stroke(path, colour, 8, stroke_linejoin="round", stroke_linecap="round", opacity=0.3)

    def dots(self, xs: ArrayLike, ys: ArrayLike, colour: str = BLUE, size: float = 5) -> None:
        """Dots that fall on one another are drawn once."""
        path = "".join(f"M{point}h0" for point in dict.fromkeys(self._points(xs, ys)))
        self._stroke(path, colour, size, stroke_linecap="round", opacity=0.8)

    def rings(self, xs: ArrayLike, ys: ArrayLike, colour: str, radius: float = 6) -> None:
        ring = f"m{-radius},0a{radius},{radius} 0 1 0 0,-.01z"
        path = "".join(f"M{point}{ring}" for point in dict.fromkeys(self._points(xs, ys)))
        self._stroke(path, colour, radius / 3)

    def rule(self, x: float, colour: str) -> None:
        path = f"M{self.pixels(x, 0)[0]:.1f},{_TOP}V{self._bottom}"
        self._stroke(path, colour, 1.5, stroke_dasharray="4 3")

    def bars(self, edges: Array, heights: Array, colour: str = BLUE) -> None:
        xs, tops = self.pixels(edges, heights)
        path = "".join(
            f"M{left + 1:.1f},{self._bottom}V{top:.1f}H{right - 1:.1f}V{self._bottom}z"
            for (left, right), top in zip(pairwise(xs), tops, strict=True)
        )
        self._marks.append(element("path", d=path, fill=colour))

    def area(self, outlines: Iterable[Array], colour: str) -> None:
        """Closed outlines, each of points × 2. One that lies inside another is a hole."""
        path = "".join(f"M{' '.join(self._points(*outline.T))}z" for outline in outlines)
        self._marks.append(element("path", d=path, fill=colour, fill_rule="evenodd", opacity=0.17))
        self._stroke(path, INK, 0.8, opacity=0.25)

    def note(self, words: str, x: float, y: float) -> None:
        """Beside a point, on the side where there is room."""
        across, down = map(float, self.pixels(x, y))
        if across > (self._left + self._right) / 2:
            self._marks.append(text(words, across - 14, down + 4, "end"))
        else:
            self._marks.append(text(words, across, down - 14))

    def links(self, xs: ArrayLike, ys: ArrayLike | None, targets: Mapping[str, str]) -> None:
        """One address and its tooltip for each point or, without `ys`, for the strip around x."""
        across, down = self.pixels(xs, 0 if ys is None else ys)
        if ys is None:
            edges = [self._left, *(across[1:] + across[:-1]) / 2, self._right]
            tall = self._bottom - _TOP
            shapes = [
                element("rect", x=left, y=_TOP, width=right - left, height=tall)
                for left, right in pairwise(edges)
            ]
        else:
            shapes = [element("circle", cx=x, cy=y, r=8) for x, y in zip(across, down, strict=True)]
        self._marks += [
            element("a", element("title", tip), shape, href=href, tabindex=-1, fill="transparent")
            for (href, tip), shape in zip(targets.items(), shapes, strict=True)
        ]

    def key(self, name: str, colour: str | None = None) -> None:
        """Add to the line under the title: a colour's meaning, or a remark."""
        dot = element("tspan", "● ", fill=colour) if colour else ""
        words = element("tspan", name, fill_opacity=0.75)
        self._legend.append(element("tspan", dot, words, dx=12 if self._legend else 0))

    def parts(self) -> list[Markup]:
        heading = shortened(self._title, (self._size[0] - 24) / 1.2)
        title = text(heading, 12, 20, font_size=13, font_weight=600)
        return [title, text(Markup().join(self._legend), 12, 39), *self._frame(), *self._marks]

    def svg(self) -> Markup:
        return document(self._title, self._size, self.parts())

    def _frame(self) -> list[Markup]:
        x, y, left, right, bottom = self._x, self._y, self._left, self._right, self._bottom
        across, down = self.pixels(list(x.ticks), list(y.ticks))
        grid = [f"M{at:.1f},{_TOP}V{bottom}" for at in across]
        grid += [f"M{left:.1f},{at:.1f}H{right}" for at in down]
        needed = sum(LETTER_WIDTH * (len(name) + 2) for name in x.ticks.values())
        every = int(needed // (right - left + 30)) + 1
        below = list(zip(x.ticks.values(), across, strict=True))[::every]
        beside = zip(y.ticks.values(), down, strict=True)
        words = [
            *(text(name, at, bottom + 16, "middle") for name, at in below),
            *(text(name, left - 6, at + 4, "end") for name, at in beside),
            text(shortened(x.label, right - left), (left + right) / 2, bottom + 35, "middle"),
        ]
        upright = text(shortened(y.label, bottom), -(_TOP + bottom) / 2, 19, "middle")
        edge = f"M{left:.1f},{_TOP}V{bottom}H{right}"
        return [
            element("path", d="".join(grid), stroke=INK, opacity=0.08),
            element("path", d=edge, stroke=INK, fill="none", opacity=0.35),
            element("g", *words, element("g", upright, transform="rotate(-90)"), opacity=0.75),
        ]

    def pixels(self, xs: ArrayLike, ys: ArrayLike) -> tuple[Array, Array]:
        """Where these values are in the picture."""
        return (
            self._left + self._x.share(xs) * (self._right - self._left),
            self._bottom - self._y.share(ys) * (self._bottom - _TOP),
        )

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        points = np.column_stack(self.pixels(xs, ys))
        return [f"{x:.1f},{y:.1f}" for x, y in points[~np.isnan(points).any(axis=1)].tolist()]

    def _stroke(self, path: str, colour: str, width: float, **style: str | float) -> None:
        if len(path) > 1:
            self._marks.append(
                element("path", d=path, fill="none", stroke=colour, stroke_width=width, **style)
            )
