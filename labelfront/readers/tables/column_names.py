"""What a column's name suggests. No name decides alone: the values must fit."""

import re
from functools import lru_cache

_MEASURE_NAME = re.compile(
    r"(?i)year|age|time|day|week|month|hour|minute|second|depth|dose|size|temp|^[txyz]$"
    r"|rank|position|total|cumul|meter|count(?!r|y)(?<!account)|amount|price|score|step|cycle"
)
_KEY_NAME = re.compile(
    r"(?i:(^|[\s_.-])(id|uuid|guid)$|^id[\s_.-]|^(index|idx|level_0|__index_level_\d+__)$"
    r"|^unnamed: 0(\.\d+)?$|^(user|customer|item|product|order|patient|session|movie|doc)id$)"
    r"|[a-z](Id|ID)$"
)
_COUNTER_NAME = re.compile(
    r"(?i)(key|pk|#|no\.?|nr\.?|row[\s_.-]?(id|names?|num|number|no|index)?)"
)
_SERIAL_NAME = re.compile(
    r"(?<=\w )(no|nr|num|nbr|number|key|code)$|(nummer|#)$|^(number|num|n°|nº|nro)$"
    r"|(^| )(ref|reference|serial|ticket|invoice|order|account|case|record|sku|isbn|ean|upc|barcode"
    r"|phone|ssn|mrn|imei|pmid|identifier)$"
)
_CODE_NAME = re.compile(
    r"(?<!of )(code|\bcd)\d?$"
    r"|(^| )(zip|zip5|postal|plz|fips|sku|naics|sic|mcc|isco|icd\d*|cpt|drg)( |$)"
)
_ENTITY_NAME = re.compile(
    r"(customer|client|user|patient|subject|participant|person|member|student|employee|account"
    r"|household|author|speaker|session)( ?(id|no|nr|nbr|num|number|key|code|name|uuid))?"
)
_LABEL_NAME = re.compile(r"(?i)label|(?<![a-z])tag|class|categor|target|topic|genre|^y$")
_DATE_NAME = re.compile(
    r"(?i:(^|[\s_.-])(date|datum|created|updated|modified|timestamp|datetime)($|[\s_.-])|_at$|^day$)"
    r"|Date$"
)


def has_key_name(name: str) -> bool:
    """Whether the name is an identifier's even where its values repeat."""
    return _KEY_NAME.search(name) is not None


def has_id_name(name: str) -> bool:
    return has_key_name(name) or _COUNTER_NAME.fullmatch(name) is not None


def has_label_name(name: str) -> bool:
    return _LABEL_NAME.search(name) is not None


def has_date_name(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


def has_serial_name(name: str) -> bool:
    """Whether the name is an identifier's, if no value repeats: ticket_number, but no count."""
    return _SERIAL_NAME.search(_spaced(name)) is not None


def has_code_name(name: str) -> bool:
    return _CODE_NAME.search(_spaced(name)) is not None


def has_entity_name(name: str) -> bool:
    """Whether the name is of someone or something that many rows may be about."""
    return _ENTITY_NAME.fullmatch(_spaced(name)) is not None


def has_measure_name(name: str) -> bool:
    return _MEASURE_NAME.search(name) is not None


@lru_cache(maxsize=8)
def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_.-]+", " ", name).strip().lower()
