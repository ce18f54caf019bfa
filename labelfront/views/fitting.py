"""From the linear view to all the views that a job names, or that suit its data."""

from collections.abc import Collection
from dataclasses import replace

from labelfront.views.base import FEW_ROWS, Survey
from labelfront.views.registry import VIEWS, view
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.base import FeatureMap
from labelfront_runtime.views.preprocessor import Preprocessor

Fitted = dict[str, list[FeatureMap]]


def fit_views(survey: Survey) -> Fitted:
    """Each view's own features, in the order of the registry."""
    named = survey.settings.views
    if named is None:
        tried = [name for name in VIEWS if survey.rows >= FEW_ROWS and view(name).suits(survey)]
    else:
        tried = [name for name in VIEWS if name in named]
    needed = {"names": survey.by_name, "encoder": survey.settings.encoder}
    tried = [name for name in VIEWS if name in (tried or ["linear"]) or needed.get(name)]
    made = {name: view(name).fit(survey) for name in tried}
    fitted = {name: maps for name, maps in made.items() if maps is not None}
    if not fitted:
        raise InputError("bad_views", f"No view in `views` fits the data: {lacking(tried)}.")
    return fitted


def lacking(names: Collection[str]) -> str:
    return "; ".join(f"`{name}` needs {view(name).needs}" for name in names)


def with_views(linear: Preprocessor, fitted: Fitted) -> Preprocessor:
    maps = tuple(part for view_maps in fitted.values() for part in view_maps)
    is_sparse = linear.sparse or any(part.sparse for part in maps)
    return replace(linear, maps=maps, views=tuple(fitted), sparse=is_sparse)
