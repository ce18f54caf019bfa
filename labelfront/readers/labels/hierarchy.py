"""A vocabulary's titles and synonyms, and labels that imply their parents."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from labelfront.dataset.info import UnusedLabel
from labelfront.readers.context import Context
from labelfront.readers.labels.truth import incidence, with_ancestors
from labelfront.readers.request import LabelRequest
from labelfront_runtime.decisions import ancestry
from labelfront_runtime.errors import InputError
from labelfront_runtime.messages import listed, shown
from labelfront_runtime.schema import Schema
from labelfront_runtime.values.words import Spellings

Parents = Mapping[str, list[str]]


def top_down(parents: Parents) -> list[str]:
    """All names, each after its parents."""
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " under ".join(map(shown, error.args[1][::-1][:8]))
        raise InputError("bad_label_file", f"The hierarchy has a cycle: {cycle}.") from None


def with_vocabulary(schema: Schema, context: Context) -> Schema:
    """The schema with what the label file says of each label."""
    if not context.request.vocabulary:
        return schema
    request = _in_words_of(schema, context.request)
    if request.vocabulary.isdisjoint(schema.labels):
        raise InputError(
            "unknown_label",
            f"The label file describes {listed(sorted(context.request.vocabulary))}, and the data "
            f"has none of these: its labels are {listed(schema.labels)}.",
        )
    schema = _with_parents(schema, request.parents, context) if request.parents else schema
    labels = set(schema.labels)
    titles = {name: title for name, title in request.titles.items() if title and name in labels}
    synonyms = {name: words for name, words in request.synonyms.items() if name in labels}
    return schema.model_copy(update={"label_titles": titles, "label_synonyms": synonyms})


def unused_labels(schema: Schema, context: Context) -> dict[str, UnusedLabel]:
    """One more than the limit on labels is enough to refuse a job that asks for them."""
    if not context.request.titles:
        return {}
    request, labels = _in_words_of(schema, context.request), set(schema.labels)
    titles, synonyms = request.titles, request.synonyms
    named = (name for name in titles if name not in labels and (titles[name] or name in synonyms))
    unused = list(islice(named, context.limits.labels + 1))
    above = _nearest(request.parents, labels.union(unused))
    return {
        name: UnusedLabel(
            title=titles[name], synonyms=synonyms.get(name, []), parents=above.get(name, [])
        )
        for name in unused
    }


def _in_words_of(schema: Schema, request: LabelRequest) -> LabelRequest:
    """The vocabulary, with each label spelled as the data spells it."""
    labels = set(schema.labels)
    pairs = {name: [title] for name, title in request.titles.items() if title not in ("", name)}
    # Without a header, a second column that has labels too holds parents.
    if not request.has_header and any({name, *pairs[name]} <= labels for name in pairs):
        request = LabelRequest(parents=pairs)
    # A label file that lists the labels has chosen them, and spells them as the schema does.
    usual = {name: name for name in request.vocabulary}
    usual |= {} if request.file else _as_in_data(request, schema.labels)
    parents: dict[str, list[str]] = {}
    for child, above in request.parents.items():
        parents.setdefault(usual[child], []).extend(usual[name] for name in above)
    titles = {usual[name]: title for name, title in request.titles.items()}
    synonyms = {usual[name]: words for name, words in request.synonyms.items()}
    return replace(request, parents=parents, titles=titles, synonyms=synonyms)


def _as_in_data(request: LabelRequest, labels: list[str]) -> dict[str, str]:
    """The data's label for each that the file spells otherwise, or that the data calls by title."""
    known, names = Spellings(labels), request.vocabulary
    near = {name: labels[at] for name in names if (at := known.find(name)) is not None}
    if not near:
        return {name: title for name, title in request.titles.items() if title}
    return {name: label for name, label in near.items() if label not in names}


def _with_parents(schema: Schema, parents: Parents, context: Context) -> Schema:
    """Parents that no row names become labels."""
    request, order, known = context.request, top_down(parents), set(schema.labels)
    for name in [] if request.file else reversed(order):
        known.update(parents.get(name, ()) if name in known else ())
    implied = sorted(known.difference(schema.labels))
    context.check_labels(len(known))
    nearest = _nearest(parents, known)
    schema.found.implied_labels = len(implied)
    if schema.tag_column is not None and not request.file:
        unseen = (name for name in order if name not in known and nearest[name])
        schema.found.unseen_parents = {name: nearest[name] for name in unseen}
    labels = schema.labels + implied
    label_parents = {name: nearest[name] for name in labels if nearest.get(name)}
    update = {"labels": labels, "label_parents": label_parents}
    if implied and schema.label_columns:
        update["own_columns"] = schema.label_columns
    return schema.model_copy(update=update | {"exclusive": schema.exclusive and not label_parents})


def _nearest(parents: Parents, known: set[str]) -> dict[str, list[str]]:
    """Each name's nearest ancestors among the known ones."""
    nearest: dict[str, list[str]] = {}
    for name in top_down(parents):
        above = ([each] if each in known else nearest[each] for each in parents.get(name, ()))
        nearest[name] = list(dict.fromkeys(each for names in above for each in names))
    return nearest


def closure(schema: Schema, implied: Collection[str]) -> Callable[[Any], Any]:
    """What gives each row all labels above those that it has.

    The `implied` labels are known only by their children, and are unknown if one of those is.
    """
    labels, parents = schema.labels, schema.label_parents
    if not parents:
        return lambda truth: truth
    implied_parents = {name: [p for p in above if p in implied] for name, above in parents.items()}
    pairs = (ancestry(labels, each).T for each in (parents, implied_parents))
    above, unknown_above = (incidence(a, b, (len(labels), len(labels))) for a, b in pairs)

    def close(truth: Any) -> Any:
        truth.resize(truth.shape[0], len(labels))  # LIBSVM rows lack the implied labels.
        return with_ancestors(truth, above, unknown_above)

    return close
