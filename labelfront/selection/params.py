"""What a user may say about the metric and the thresholds."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

Metric = Literal["f1", "fbeta", "mcc", "accuracy", "balanced_accuracy", "recall_at_precision"]
Beta = Annotated[
    float,
    Field(ge=0.01, le=100, description="For `fbeta`: how many times recall outweighs precision."),
]
MinPrecision = Annotated[
    float, Field(gt=0, lt=1, description="For `recall_at_precision`: the precision to keep.")
]


class MetricParams(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    metric: Metric = Field("f1", description="What the search and the threshold maximise.")
    beta: Beta = 2.0
    min_precision: MinPrecision = 0.9


class Target(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """What a trained label's threshold is to serve: a metric, a probability, or a ban."""

    metric: Metric | None = None
    beta: Beta = 2.0
    min_precision: MinPrecision = 0.9
    probability: float | None = Field(
        None, gt=0, lt=1, description="The label is predicted where it is likelier than this."
    )
    never: bool | None = Field(
        None,
        strict=True,
        description="True bans the label, from `top_k` too. False lifts the ban, and the label has "
        "the threshold that it had before.",
    )

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if [self.metric, self.probability, self.never].count(None) != 2:
            raise ValueError("give either a metric or a probability, or else `never`")
        for name, metric in (("beta", "fbeta"), ("min_precision", "recall_at_precision")):
            if (
                self.metric != metric
                and getattr(self, name) != type(self).model_fields[name].default
            ):
                raise ValueError(f"{name} goes with the metric {metric}")
        return self

    @property
    def params(self) -> MetricParams:
        return MetricParams(**self.asked)

    @property
    def is_promise(self) -> bool:
        return self.metric == "recall_at_precision"

    @property
    def asked(self) -> dict[str, Any]:
        """The fields that count."""
        parameter = {"fbeta": "beta", "recall_at_precision": "min_precision"}.get(self.metric or "")
        return self.model_dump(
            include={"metric", "probability", "never", parameter or "metric"}, exclude_none=True
        )

    def __str__(self) -> str:
        if self.never is not None:
            return "a ban" if self.never else "no ban"
        if self.probability is not None:
            return f"a threshold at a probability of {self.probability:g}"
        if self.is_promise:
            return f"a minimum precision of {self.min_precision:g}"
        return f"the best threshold for {self.metric}"
