"""What the cells that can be read in two ways mean.

The training data settles that, or an option, or a file's delimiter, and never a cell's neighbours.
"""

from dataclasses import dataclass

import numpy as np

from labelfront_runtime.arrays import Array
from labelfront_runtime.schema import DateOrder, Decimal, Percents, Schema


@dataclass(frozen=True)
class Dialect:
    """The options that one file is read with, and what is known of it before its first row."""

    missing: tuple[str, ...] = ()
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    delimiter: str | None = None
    workbook: bool = False
    training: bool = False
    predicting: bool = False
    in_memory: bool = False  # The rows come from no file, and have no reading options.

    def marks(self, name: str, schema: Schema) -> tuple[Decimal | None, Decimal | None]:
        """The decimal mark to read 1.234 with, and 1,234. None where it has to be refused."""
        found, stored = schema.found, schema.format_of(name).decimal
        if self.decimal or stored or "decimal" in schema.options:
            mark = self.decimal or stored or found.decimal
            return (None, None) if mark == "mixed" else (mark, mark)
        # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
        if self.delimiter == ";":
            return found.decimal, found.decimal if found.delimiter == ";" else ","
        if (self.delimiter, found.delimiter) == (",", ";"):
            return ".", "." if found.decimal == "." else None
        return found.decimal or ".", found.decimal

    def order(self, name: str, schema: Schema) -> DateOrder | None:
        """None where a cell such as 01/02/2024 has to be refused."""
        return self.date_order or schema.format_of(name).date_order or schema.found.date_order

    def percents(self, values: Array, bare: Array, seen: Percents) -> tuple[Array, Array]:
        """A column of percentages in which 45% may be written 45 or 0.45, and the unclear cells.

        A bare number has the reading that is like the training values. Where both are, a workbook
        has a fraction, as it keeps every percentage so, unless it has a 45 too.
        """
        size = np.abs(values)
        fraction = bare & (size > 0) & (100 * size <= 2 * seen.largest)
        unlike = (2 * size < seen.smallest) | (seen.whole & (size != np.rint(size)))
        unclear = fraction & ~unlike
        if self.workbook and not (bare & (100 * size > 10 * seen.largest)).any():
            unclear[:] = False
        return np.where(fraction, np.round(100 * values, 10), values), unclear
