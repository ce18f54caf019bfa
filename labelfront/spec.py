"""The job spec: what a user asks to have trained."""

from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from labelfront.learners.registry import Method as Method
from labelfront.learners.registry import Params as Params
from labelfront.learners.registry import params_class
from labelfront.splits.spec import SplitSpec

# PostgreSQL cannot store NUL in text, so no name or id holds a control character.
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]

MAX_SHARDS = 256
MAX_DATASETS = 200


def parse_params(method: str, given: Any) -> Params:
    """The parameters of `method`, with its defaults filled in."""
    if isinstance(given, BaseModel):
        given = given.model_dump()
    search = given.get("search") if isinstance(given, dict) else None
    return params_class(method, search).model_validate(given)


class MostBalanced(BaseModel, extra="forbid", frozen=True):
    """The labels whose positives come closest to half of the rows."""

    most_balanced: int = Field(ge=1, strict=True)


class Vocabulary(BaseModel, extra="forbid", frozen=True):
    """All labels, and also those that have a name in the label file and no training row."""

    vocabulary: bool = Field(strict=True)


class JobSpec(BaseModel, extra="forbid", frozen=True):
    dataset: Name | Annotated[list[Name], Field(min_length=1, max_length=MAX_DATASETS)] = Field(
        description="The id of the training data, or several with the same feature columns."
    )
    test_dataset: Name | None = Field(None, description="Scored after training, and only then.")
    name: Name | None = None
    base: Name | None = Field(
        None, description="A succeeded job. Its features stay, and so do the labels not trained."
    )
    labels: Annotated[list[str], Field(min_length=1)] | MostBalanced | Vocabulary | None = Field(
        None, description="When null, all of the dataset's labels, or those that `base` lacks."
    )
    method: Method = "vmf-eda"
    params: Params = Field(default_factory=dict, validate_default=True)
    split: SplitSpec | None = None
    fitness_shards: Literal["auto"] | Annotated[int, Field(ge=1, le=MAX_SHARDS, strict=True)] = (
        Field("auto", description="1 evaluates fitness inside the label's trainer.")
    )
    seed: int = Field(0, ge=0, le=2**32 - 1, strict=True)

    @property
    def datasets(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset

    @property
    def by_name(self) -> bool:
        return isinstance(self.labels, Vocabulary) and self.labels.vocabulary

    @property
    def encoder(self) -> str | None:
        return getattr(self.params, "encoder", None)

    @field_validator("params", mode="before")
    @classmethod
    def _params_of_method(cls, given: Any, info: ValidationInfo) -> Params:
        return parse_params(info.data.get("method", "vmf-eda"), given)

    @field_validator("labels", "dataset")
    @classmethod
    def _each_once(cls, labels: Any) -> Any:
        if isinstance(labels, list):
            name, count = Counter(labels).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{name!r} is named {count} times")
        return labels
