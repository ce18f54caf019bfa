"""What means yes and no in label columns that are not written as 1 and 0, or yes and no."""

import re

from labelfront.readers.context import Context
from labelfront.readers.labels.flags import CROSSES, LABEL_WORDS, TICKS
from labelfront.readers.labels.survey import LabelSurvey
from labelfront_runtime.errors import InputError, ambiguous
from labelfront_runtime.messages import listed, shown

# In a column by itself, these are two classes.
_STATES = {"accept": 1, "accepted": 1, "approved": 1, "present": 1, "on": 1, "ignore": -1}
_STATES |= {"reject": 0, "rejected": 0, "absent": 0, "off": 0}
_ANSWER_NAME = re.compile(
    r"(?i)answer|value|verdict|decision|judg|vote|response|appl|correct|status|result|review"
)
_NEGATION = re.compile(r"(?:no[nt]?|nicht|niet|não|не)[ _-]|un(?=check|select|tick|mark)|[未非不]")


def find_words(survey: LabelSurvey, context: Context) -> dict[str, int]:
    """Words in lower case, with their values, for where `LABEL_WORDS` does not have them right."""
    given = context.options.label_yes
    if not given and len(survey.columns) == 1 and len(survey.counts(*survey.columns).cells) > 100:
        return {}
    columns = {name: set(counts.filled()) for name, counts in survey.words.items()}
    if given:
        yes = {word.strip().lower() for word in given}
        words = {word: int(word in yes) for each in columns.values() if each & yes for word in each}
        if not words:
            raise InputError(
                "bad_label_value", f"No label column has {listed(given)} of `label_yes`."
            )
        return words
    words = _infer(columns, survey)
    # A word that also stands among tags is a tag.
    flags = {*words, *LABEL_WORDS}
    if not words or any(each & words.keys() and not each <= flags for each in columns.values()):
        return {}
    meanings = ", ".join(
        f"{shown(w)} as {('no', 'yes', 'unknown')[words[w]]}" for w in sorted(words)
    )
    message = f"The label columns were read with {meanings}. The option `label_yes` overrules this."
    context.warn("label_words", message)
    return words


def _infer(columns: dict[str, set[str]], survey: LabelSurvey) -> dict[str, int]:
    cells = set().union(*columns.values())
    if any("x" in each and each & TICKS for each in columns.values()):
        return {"x": 0}
    if cells and cells <= CROSSES:
        return dict.fromkeys(cells, 1)
    if len(survey.columns) == 1:
        return {}
    # A survey's export may mark each option by its number.
    are_marks = cells - {"1"} and all(map(str.isdecimal, cells)) and "0" not in cells
    one_each = all(len(each) <= 1 for each in columns.values()) and not survey.numbers[0].any()
    if are_marks and one_each:
        return dict.fromkeys(cells, 1)
    others = {cell for cell in cells - LABEL_WORDS.keys() if not re.search(r"^[-+]?\d", cell)}
    states = {word: _STATES[word] for word in others & _STATES.keys()}
    for word in others:
        if (negation := _NEGATION.match(word)) and word[negation.end() :] in others:
            states |= {word: 0, word[negation.end() :]: 1}
    if {0, 1} <= set(states.values()):
        return states
    for name, each in columns.items():
        # Beside a column of tags, two other words in such a column say whether the tag holds.
        if (
            len(columns) == len(each) == len(each & others) == 2
            and _ANSWER_NAME.search(name)
            and not survey.echoes
        ):
            raise _which_is_yes([name], each)
    having = [name for name, each in columns.items() if each & others]
    if len(others) != 1 or len(having) < 2 or survey.numbers[1].any():
        return {}
    # The same one word in several columns is a mark, unless they have a yes already.
    has_yes = any(LABEL_WORDS.get(cell) == 1 for cell in cells)
    if has_yes and len(cells) == 2:
        raise _which_is_yes(having, cells)
    return {} if has_yes else dict.fromkeys(others, 1)


def _which_is_yes(columns: list[str], words: set[str]) -> InputError:
    readings = {f"{shown(word)} means yes": {"label_yes": [word]} for word in sorted(words)}
    return ambiguous(
        "bad_label_value", f"It is unclear what means yes in {listed(columns)}.", readings
    )
