"""Parameters of the guided search."""

from typing import Annotated, Literal

from pydantic import Field

from labelfront.selection.params import MetricParams
from labelfront.views.registry import ViewName
from labelfront.views.settings import FeatureSettings


class ViewParams(MetricParams, frozen=True):
    views: Annotated[list[ViewName], Field(min_length=1)] | None = Field(
        None,
        description="The ways of seeing a row that are blended. Chosen from the data when null.",
    )
    encoder: str | None = Field(
        None,
        min_length=1,
        max_length=200,
        description="A pretrained text encoder, such as `minilm`.",
    )

    def features(self, *, thorough: bool, shortlists: bool) -> FeatureSettings:
        views = None if self.views is None else tuple(sorted(set(self.views)))
        return FeatureSettings(
            shortlists=shortlists, views=views, thorough=thorough, encoder=self.encoder
        )


class GuidedParams(ViewParams, frozen=True):
    search: Literal["guided"] = "guided"
    generations: int = Field(20, ge=0, le=100_000)
    population: int | None = Field(
        None, ge=4, le=1000, description="4 + ⌊3 ln directions⌋ when null."
    )
