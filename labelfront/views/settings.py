"""What a learner asks of the features."""

from pydantic import BaseModel


class FeatureSettings(BaseModel, frozen=True):
    """With the dataset, the split and the seed, these decide the features."""

    scale: bool = True
