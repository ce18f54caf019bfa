"""What a learner asks of the features."""

from pydantic import BaseModel


class FeatureSettings(BaseModel, frozen=True):
    """With the dataset, the split and the seed, these decide the features."""

    scale: bool = True
    unit_counts: bool = False  # word counts become TF-IDF of unit length, as text does
