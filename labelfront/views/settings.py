"""What a learner asks of the features."""

from typing import Literal

from pydantic import BaseModel

ViewName = Literal["linear", "additive", "trees", "kernel", "characters"]


class FeatureSettings(BaseModel, frozen=True):
    """With the dataset, the split and the seed, these decide the features."""

    scale: bool = True
    unit_counts: bool = False  # word counts become TF-IDF of unit length, as text does
    views: tuple[ViewName, ...] | None = ("linear",)  # None: chosen from the data
    thorough: bool = False  # more views, each with more to it
