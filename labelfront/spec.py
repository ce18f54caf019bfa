"""The job spec: what a user asks to have trained."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from labelfront.learners.registry import Method as Method
from labelfront.learners.registry import Params as Params
from labelfront.learners.registry import params_class
from labelfront.selection.params import MetricParams
from labelfront.splits.spec import SplitSpec

# PostgreSQL cannot store NUL in text, so no name or id holds a control character.
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]

MAX_SHARDS = 256
MAX_DATASETS = 200
_OF_VIEWS = ("views", "encoder", "fine_tune")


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
        None,
        description="A succeeded job. Its features stay, and so do the labels not trained. Its "
        "`method`, `params`, `split` and `seed` stand in for any that are not given.",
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
    _given_params: dict[str, Any] = PrivateAttr({})  # of a job on a base

    @property
    def datasets(self) -> list[str]:
        return [self.dataset] if isinstance(self.dataset, str) else self.dataset

    @property
    def by_name(self) -> bool:
        return isinstance(self.labels, Vocabulary) and self.labels.vocabulary

    @property
    def split_column(self) -> str | None:
        return self.split.column if self.split else None

    @property
    def encoder(self) -> str | None:
        return getattr(self.params, "encoder", None)

    @property
    def learner_params(self) -> Params:
        """A base's encoder stays as it is, also where it was fine-tuned."""
        if self.base and hasattr(self.params, "fine_tune"):
            return self.params.model_copy(update={"fine_tune": False})
        return self.params

    def asked(self) -> dict[str, Any]:
        """The fields that say what is to be done. Beside a base, defaults do not."""
        if not self.base:
            return self.model_dump()
        return self.model_dump(exclude_unset=True) | {"params": self._given_params}

    def following(self, base: "JobSpec") -> Self:
        """This spec, with its base's values for what it leaves out."""
        fields = base.model_dump(include={"method", "split", "seed"}) | self.asked()
        given = {k: v for k, v in fields["params"].items() if v is not None or k not in _OF_VIEWS}
        earlier = base.params.model_dump()
        search = given.get("search", fields["method"] == base.method and earlier.get("search"))
        if (kind := params_class(fields["method"], search)) is not type(base.params):
            shared = {*MetricParams.model_fields, *_OF_VIEWS} & {*kind.model_fields}
            earlier = {name: value for name, value in earlier.items() if name in shared}
        return self.model_validate(fields | {"params": kind.model_validate(earlier | given)})

    @model_validator(mode="wrap")
    @classmethod
    def _params_wait_for_base(cls, fields: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Which parameters are allowed depends on the base's, so `following` checks them."""
        params = fields.get("params") if isinstance(fields, dict) and fields.get("base") else None
        if not isinstance(params, dict):
            return validate(fields)
        try:
            spec = validate(fields)
        except ValidationError:
            spec = validate(fields | {"params": {}})
        spec._given_params = params
        return spec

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
