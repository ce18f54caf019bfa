"""The trees view: boosted trees, which find thresholds and interactions between columns."""

from importlib import import_module

from labelfront.views.base import Layout, Survey, View
from labelfront.views.recipes import Boosting, Family
from labelfront_runtime.views.base import FeatureMap

RECIPE = Boosting(rounds=70, rate=0.14, leaves=24, leaf_rows=6, l2=2.0, columns=4.0)


def lightgbm_loads() -> bool:
    """Whether LightGBM can be imported. It needs a system library that small images lack."""
    try:
        import_module("lightgbm")
    except OSError:
        return False
    return True


class BoostedTrees(View):
    name = "trees"
    needs = "OpenMP for LightGBM: install `libgomp1` on Linux, or `libomp` on macOS"

    def suits(self, survey: Survey) -> bool:
        return survey.is_table

    def fit(self, survey: Survey) -> list[FeatureMap] | None:
        return [] if lightgbm_loads() else None

    def families(self, layout: Layout) -> list[Family]:
        return [Family(self.name, layout.columns, RECIPE)]
