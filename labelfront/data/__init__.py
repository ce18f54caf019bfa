"""Reading users' files into stored blocks of rows.

Names load on first use, so that `options` and `schema` import without NumPy or Arrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labelfront.data.block import RawBlock as RawBlock
    from labelfront.data.compare import check_test as check_test
    from labelfront.data.compare import same_reading as same_reading
    from labelfront.data.matrices import from_arrays as from_arrays
    from labelfront.data.objects import rows_from_json as rows_from_json
    from labelfront.data.objects import rows_from_table as rows_from_table
    from labelfront.data.options import Limits as Limits
    from labelfront.data.options import ReadOptions as ReadOptions
    from labelfront.data.reading import ingest as ingest
    from labelfront.data.reading import read_rows as read_rows
    from labelfront.data.schema import Column as Column
    from labelfront.data.schema import DatasetInfo as DatasetInfo
    from labelfront.data.schema import Schema as Schema
    from labelfront.data.stored import MemoryFolder as MemoryFolder
    from labelfront.data.stored import StoredDataset as StoredDataset

_MODULES = {
    "block": ["RawBlock"],
    "compare": ["check_test", "same_reading"],
    "matrices": ["from_arrays"],
    "options": ["Limits", "ReadOptions"],
    "reading": ["ingest", "read_rows"],
    "objects": ["rows_from_json", "rows_from_table"],
    "schema": ["Column", "DatasetInfo", "Schema"],
    "stored": ["MemoryFolder", "StoredDataset"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
