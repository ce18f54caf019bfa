"""What a column's name suggests. No name decides alone: the values must fit."""

import re
from collections.abc import Callable
from functools import lru_cache


def _name_test(pattern: str, prepare: Callable[[str], str] = str) -> Callable[[str], bool]:
    search = re.compile(pattern).search
    return lambda name: search(prepare(name)) is not None


@lru_cache(maxsize=8)
def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name).strip().lower()


has_measure_name = _name_test(
    r"(?i)year|age|time|day|week|month|hour|minute|second|depth|dose|size|temp|^[txyz]$"
    r"|rank|position|total|cumul|meter|count(?!r|y)(?<!account)|amount|price|score|step|cycle"
)
# These are identifiers even where their values repeat.
has_key_name = _name_test(
    r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|^(index|idx|level_0|__index_level_\d+__)$"
    r"|^unnamed: 0(\.\d+)?$|^(user|customer|item|product|order|patient|session|movie|doc)id$)"
    r"|[a-z](Id|ID)$"
)
_has_counter_name = _name_test(
    r"(?i)^(key|pk|#|no\.?|nr\.?|row[\s_.-]?(id|names?|num|number|no|index)?)$"
)
# These are identifiers if no value repeats.
has_serial_name = _name_test(
    r"(?<=\w )(no|nr|num|nbr|number|key|code)$|(nummer|#)$|^(number|num|n°|nº|nro)$"
    r"|(^| )(ref|reference|serial|ticket|invoice|order|account|case|record|sku|isbn|ean|upc|barcode"
    r"|phone|ssn|mrn|imei|pmid|identifier)$",
    _spaced,
)
has_code_name = _name_test(
    r"(?<!of )(code|\bcd)\d?$"
    r"|(^| )(zip|zip5|postal|plz|fips|sku|naics|sic|mcc|isco|icd\d*|cpt|drg)( |$)",
    _spaced,
)
# Many rows may be about one of these.
has_entity_name = _name_test(
    r"^(customer|client|user|patient|subject|participant|person|member|student|employee|account"
    r"|household|author|speaker|session)( ?(id|no|nr|nbr|num|number|key|code|name|uuid))?$",
    _spaced,
)
has_weight_name = _name_test(
    r"^((samples?|sampling|row|instance|example|case|obs|observation|record|item|label|class|loss"
    r"|train|training|survey|design|final|fnl|freq|frequency|importance|[afips]) ?)?"
    r"(weights?|weighting|wts?|wgh?ts?)( ?(\d|col|column|factor))?$",
    _spaced,
)
has_label_name = _name_test(r"(?i)label|(?<![a-z])tag|class|categor|target|topic|genre|^y$")
has_date_name = _name_test(
    r"(?i:(^|[\s_.-])(date|datum|created|updated|modified|timestamp|datetime)($|[\s_.-])|_at$|^day$)"
    r"|Date$"
)


def has_id_name(name: str) -> bool:
    return has_key_name(name) or _has_counter_name(name)
