"""A job's labels under the thresholds that a user wishes for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from labelfront.cancel import checkpoint
from labelfront.learners.base import LabelFit
from labelfront.learners.mosvm.members import with_own_choice
from labelfront.learners.opposites import is_opposite, negation, opposite
from labelfront.learners.result import LabelResult
from labelfront.learners.rethreshold import WishUnmet, rethreshold
from labelfront.learners.shortlist.bands import Evidence
from labelfront.learners.shortlist.rebanding import rebanded
from labelfront.learners.thresholded import is_silent
from labelfront.selection.params import Wish
from labelfront.selection.split import Split
from labelfront_runtime.arrays import Array
from labelfront_runtime.errors import InputError, Notice
from labelfront_runtime.messages import nearest, shown

OTHERS = "*"
_NONE_CAN = "No label can meet the wish for '*'."
THRESHOLD_KEPT = Notice(
    code="threshold_kept",
    message="The held-out scores are too few for the threshold that was asked for, so the label "
    "keeps the one that it had.",
)


def grant(
    names: Sequence[str],
    results: Sequence[LabelResult],
    wishes: Mapping[str, Wish],
    split: Split,
    shared: Callable[[], Mapping[str, Array]],
) -> dict[int, LabelResult]:
    """The results that change, by place. `wishes` go by label, and `OTHERS` names the rest.

    A named label's wish must be met. That of `OTHERS` must be met by some label, and the rest warn.
    `shared` gives the `Evidence` of labels that were trained on shortlists.
    """
    places = {name: place for place, name in enumerate(names)}
    for name in wishes:
        if name not in places and name != OTHERS:
            message = f"The job has no label {shown(name)}.{nearest(name, names)}"
            raise InputError("unknown_label", message)
    if len(names) == 2 and any(map(is_opposite, results)):
        place, both = int(is_opposite(results[0])), wishes.get(OTHERS)
        trained, other = results[place], results[1 - place]
        if len(wishes) == 1 and not (both and both.metric in (None, "recall_at_precision")):
            return _grant_pair(place, trained, other, wishes, split)
        results = [trained, negation(trained, other.label)][:: -1 if place else 1]
    changed = {
        places[name]: rethreshold(_unremarked(results[places[name]]), wish, split, named=True)
        for name, wish in wishes.items()
        if name != OTHERS
    }
    if OTHERS in wishes and len(changed) < len(names):
        others, wish = {i: r for i, r in enumerate(results) if i not in changed}, wishes[OTHERS]
        if wish.metric and any(result.fit.shortlist for result in others.values()):
            return changed | _grant_bands(others, wish, split, Evidence.from_shared(shared()))
        return changed | _grant_others(others, wish, split)
    return changed


def wishes_of(results: Sequence[LabelResult]) -> dict[int, Wish]:
    """The wishes that these labels were granted last, by place."""
    asked = (result.fit.details.get("wish") for result in results)
    return {place: Wish(**wish) for place, wish in enumerate(asked) if wish}


def _grant_others(
    results: Mapping[int, LabelResult], wish: Wish, split: Split
) -> dict[int, LabelResult]:
    changed, met = {}, False
    for place, result in results.items():
        checkpoint()
        try:
            changed[place] = rethreshold(_unremarked(result), wish, split, named=False)
            met = met or not is_silent(changed[place].fit)
        except WishUnmet:
            if not result.constant:
                notices = [*result.fit.notices, THRESHOLD_KEPT]
                changed[place] = replace(result, fit=replace(result.fit, notices=notices))
    if not met:  # the label with the most positives tells best why
        try:
            most = max(results.values(), key=lambda result: len(result.label.positives))
            rethreshold(most, wish, split, named=True)
        except WishUnmet as error:
            raise WishUnmet(error.code, f"{_NONE_CAN} {error}") from None
    return changed


def _grant_bands(
    results: Mapping[int, LabelResult], wish: Wish, split: Split, evidence: Evidence
) -> dict[int, LabelResult]:
    """Most of very many labels are too rare for a threshold of their own, as in training."""
    bands, changed = evidence.bands(wish.params, split), {}
    for place, result in results.items():
        checkpoint()
        if result.fit.shortlist:
            changed[place] = rebanded(_unremarked(result), bands, wish, split)
    if all(is_silent(result.fit) for result in changed.values()):
        reason = f"The held-out rows of no band of like labels assure {wish}."
        raise WishUnmet("wish_unmet", f"{_NONE_CAN} {reason}")
    return changed


def _grant_pair(
    place: int, trained: LabelResult, other: LabelResult, wishes: Mapping[str, Wish], split: Split
) -> dict[int, LabelResult]:
    """One wish moves the threshold that two classes share. The trained one, at `place`, has it."""
    if other.name not in wishes:
        wish = wishes.get(trained.name) or wishes[OTHERS]
        granted = rethreshold(trained, wish, split, named=True)
        if trained.name in wishes:
            return {place: granted}
        # A metric for both is served as in training, by the mean of the two classes.
        mirrored = opposite(granted, other.label)
        fit = replace(mirrored.fit, details={**mirrored.fit.details, "wish": wish.asked})
        return {place: granted, 1 - place: replace(mirrored, fit=fit)}
    trained = replace(trained, fit=with_own_choice(trained.fit))
    slope, intercept = trained.calibration
    mirrored = LabelResult(other.label, _negated(trained.fit), (slope, -intercept))
    granted = rethreshold(mirrored, wishes[other.name], split, named=True)
    slope, intercept = granted.calibration
    return {place: LabelResult(trained.label, _negated(granted.fit), (slope, -intercept))}


def _negated(fit: LabelFit) -> LabelFit:
    """All that a threshold touches, as the other class sees it."""
    offsets = {name: -array for name, array in fit.arrays.items() if name == "offsets"}
    predictor = replace(fit.predictor, bias=-fit.predictor.bias)
    return replace(fit, predictor=predictor, heldout=-fit.heldout, arrays={**fit.arrays, **offsets})


def _unremarked(result: LabelResult) -> LabelResult:
    notices = [notice for notice in result.fit.notices if notice != THRESHOLD_KEPT]
    return replace(result, fit=replace(result.fit, notices=notices))
