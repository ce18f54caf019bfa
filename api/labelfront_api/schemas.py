"""The resources as the API shows them."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from labelfront.spec import JobSpec, Name
from labelfront_runtime.errors import Failure, Notice
from labelfront_runtime.schema import Column
from labelfront_service.database import Row
from labelfront_service.events import is_waiting
from labelfront_service.remedies import advice

T = TypeVar("T")

DatasetState = Literal["reading", "ready", "failed"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
LabelState = Literal["pending", "succeeded", "failed"]
Title = Annotated[str | None, Field(description="The label's name in a vocabulary.")]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(None, description="Pass it as `cursor` for the next page.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Error(Failure, frozen=True):
    """Why a dataset could not be read, or a job failed."""

    retryable: bool = Field(description="Whether the same data and spec can succeed another time.")
    remedy: str | None = Field(description="What to change, or what to do before a retry.")

    @model_validator(mode="before")
    @classmethod
    def _with_advice(cls, fields: Any) -> Any:
        """It follows from the code, so that errors which earlier releases stored have it too."""
        return fields | advice(fields["code"])._asdict() if isinstance(fields, dict) else fields


class Renaming(BaseModel, extra="forbid", str_strip_whitespace=True):
    name: Name | None = Field(description="Null takes the name away.")


class Dataset(BaseModel):
    id: str
    name: str | None
    state: DatasetState
    sha256: str | None = Field(description="Of the file as it was posted.")
    format: str | None = None
    rows: int | None = None
    features: int | None = Field(None, description="Feature columns, before encoding or TF-IDF.")
    labels_total: int = 0
    labels: list[str] = Field(
        [], description="In a list of datasets, one with over 200,000 names its 2,000 commonest."
    )
    label_counts: dict[str, int] = Field({}, description="Each label's positive rows.")
    label_parents: dict[str, list[str]] = {}
    label_titles: dict[str, str] = Field({}, description="The labels' names in a vocabulary.")
    labels_unused: int = Field(0, description="Named labels of the vocabulary that no row has.")
    exclusive: bool = Field(False, description="The labels are classes: a row has exactly one.")
    columns: list[Column] = Field([], description="How each column was understood.")
    warnings: list[Notice] = []
    error: Error | None
    created_at: datetime

    @classmethod
    def of(cls, row: Row, outline: Mapping[str, Any] | None = None) -> Self:
        """With the labels of the row's outline, unless it is given another."""
        fields = row._asdict()
        if info := outline or row.info:
            fields |= {**info, "labels": list(info["label_counts"])}
        return cls.model_validate(fields)


class Steps(BaseModel):
    steps_done: int
    steps_total: int = Field(description="At most. It stops once held-out rows gain no more.")


class Progress(BaseModel):
    labels_done: int
    labels_total: int = Field(description="0 while the dataset is still being read.")
    waiting: bool = Field(description="It waits for a runner, or for workers that others hold.")
    fine_tuning: Steps | None = Field(
        None, exclude_if=lambda steps: steps is None, description="While the encoder is trained."
    )


class RowProgress(Progress):
    rows_done: int
    rows_total: int = Field(description="0 while the dataset is still being read.")


class Scoring(BaseModel):
    model: str = Field(description="The job whose model scores the rows.")
    dataset: str
    top_k: int | None


class Scores(BaseModel, extra="allow"):
    """The docs on results list the further metrics."""

    macro_f1: float
    micro_f1: float


class Metrics(BaseModel, extra="allow"):
    validation: Scores | None = Field(None, description="Null where no row was held out.")
    validation_known_keys: Scores | None = Field(
        None,
        exclude_if=lambda scores: scores is None,
        description="For rows whose key was seen in training, if the model has learned from a key.",
    )
    test: Scores | None = None


class Job(BaseModel):
    id: str
    name: str | None
    parent: str | None = Field(description="The job that this one was made from.")
    origin: Literal["retry", "reselect", "thresholds", "scoring", "base"] | None = Field(
        description="What made it from its parent."
    )
    state: JobState
    stage: Literal["prepare", "train", "score", "publish"] | None = Field(
        description="What a running job is doing."
    )
    spec: JobSpec = Field(description="With its defaults. `labels` is null past 1,000 of them.")
    exclusive: bool = Field(description="Its model gives each row exactly one of its labels.")
    scoring: Scoring | None = Field(description="Null for a job that has a model of its own.")
    progress: RowProgress | Progress
    metrics: Metrics | None
    views: dict[str, float | None] | None = Field(
        description="Each view's mean share in the labels, once the job has succeeded."
    )
    warnings: list[Notice]
    error: Error | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, row: Row) -> Self:
        fields, stage = row._asdict(), row.stage if row.state == "running" else None
        scoring = row.model and fields | {"dataset": row.test_dataset}
        fields["fine_tuning"] = row.fine_tuning if stage else None
        fields["waiting"] = is_waiting(row)
        progress = (RowProgress if scoring else Progress).model_validate(fields)
        computed = {"progress": progress, "stage": stage, "scoring": scoring}
        if row.views and not row.spec["params"].get("views"):
            chosen = [view for view in row.views if view != "encoder"]
            computed["spec"] = row.spec | {"params": row.spec["params"] | {"views": chosen}}
        return cls.model_validate(fields | computed)


class Label(BaseModel):
    index: int
    name: str
    title: Title = None
    state: LabelState
    error: str | None
    positives: int | None = Field(None, description="Among the training rows.")
    negatives: int | None = None
    constant: bool | None = Field(None, description="True for a label with only one class.")
    kept: bool = Field(False, description="It was not trained, and scores as in the job's base.")
    banned: bool = Field(False, description="It is never predicted, in `top_k` either.")
    metrics: dict[Literal["validation", "test"], dict[str, int | float | None] | None] = {}
    views: dict[str, float] | None = Field(None, description="Each view's share in its model.")

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        summary = row["summary"] or {}
        metrics = {name: summary[name] for name in ("validation", "test") if name in summary}
        return cls.model_validate({**summary, **row, "metrics": metrics})


class Artifact(BaseModel):
    name: str
    size: int
    sha256: str


class Member(BaseModel):
    alpha_sum: float
    quadratic: float
    C: float
    margin: float | None
    support_vectors: int
    train_error: float
    holdout_error: float | None
    holdout_f1: float | None
    holdout_metric: float | None = Field(description="The job's metric at `threshold`.")
    intercept: float
    threshold: float | None = Field(description="Null where the member predicts nothing.")


class Front(BaseModel, extra="allow"):
    label: str = Field(description="Whose it is. Two classes share the front of the rarer one.")
    members: list[Member] = Field(description="From the widest margin to the lowest error.")
    selected: int


class LocalModel(BaseModel):
    member: int
    rows: list[int] = Field(
        description="Training rows, from 0, that it gets right and the member before it does not."
    )


class Reselection(BaseModel, extra="forbid"):
    members: dict[str, Annotated[int, Field(ge=0, strict=True)]] = Field(
        min_length=1, description="A member's place on the front, by label."
    )


class Rows(BaseModel, extra="forbid"):
    rows: list[Any] = Field(
        description="Objects by column, arrays of the features, or the only feature's values."
    )


class PredictionQuery(BaseModel, frozen=True):
    top_k: int | None = Field(
        None, ge=1, lt=2**31, description="Predict the k most probable labels."
    )
    scores: Literal["all", "predicted"] = Field(
        "all", description="With `predicted`, scores line up with each row's predictions."
    )
    explain: int | None = Field(
        None, ge=1, lt=2**31, description="Give each predicted label's k largest contributions."
    )
    decimal: Literal[".", ","] | None = Field(None, description="If not the training data's.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="If not the training data's."
    )
    encoding: str | None = Field(
        None, max_length=100, description="Of a file that is not UTF-8, such as cp1252."
    )


class Contribution(BaseModel):
    feature: str = Field(description="A column, or `column: word`.")
    column: str
    word: str | None
    contribution: float


class Predictions(BaseModel):
    labels: list[str] = Field([], description="Left out under `scores=predicted`.")
    predictions: list[list[str]] = Field(description="The labels with a score above 0, or top k.")
    scores: list[list[float]]
    probabilities: list[list[float]]
    ids: list[Any] | None = Field(None, description="Where the data has id columns.")
    titles: dict[str, str] = Field(
        {}, description="Of the labels in `predictions`, where the model has a vocabulary."
    )
    explanations: list[dict[str, list[Contribution]]] = Field([], description="With `explain`.")
    base_values: list[dict[str, float]] = Field(
        [], description="With all of a label's contributions, this adds up to its score."
    )


class NamedPredictions(Predictions):
    job: str = Field(description="The one that answered.")


class ModelTarget(BaseModel, extra="forbid"):
    job: Name = Field(description="A succeeded job's id.")


class ModelVersion(BaseModel):
    job: str
    since: datetime


class ModelName(BaseModel):
    name: str
    job: str
    history: list[ModelVersion] = Field(description="Newest first, from the present job on.")
