"""Parameters of the guided search."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from labelfront.selection.params import MetricParams
from labelfront.views.registry import ViewName
from labelfront.views.settings import FeatureSettings

FineTune = Annotated[
    StrictBool | None, Field(description="Train the encoder on the labels. Null: if it can be.")
]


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
    fine_tune: FineTune = False

    @model_validator(mode="after")
    def _has_encoder(self) -> Self:
        if self.fine_tune and not self.encoder:
            raise ValueError("fine_tune needs an encoder, such as minilm")
        return self

    def features(self, *, shortlists: bool) -> FeatureSettings:
        views = None if self.views is None else tuple(sorted(set(self.views)))
        return FeatureSettings(
            shortlists=shortlists,
            views=views,
            encoder=self.encoder,
            fine_tune=bool(self.fine_tune),
        )


class AutoParams(ViewParams, frozen=True):
    """The guided search, with whatever pays for the time that it takes."""

    fine_tune: FineTune = None


class GuidedParams(ViewParams, frozen=True):
    search: Literal["guided"] = "guided"
    generations: int = Field(20, ge=0, le=100_000)
    population: int | None = Field(
        None, ge=4, le=1000, description="4 + ⌊3 ln directions⌋ when null."
    )
