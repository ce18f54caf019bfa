import io

import openpyxl

from tests.core.readers.files import read


def workbook(rows, *merged):
    """The table starts at B2."""
    sheet = (book := openpyxl.Workbook()).active
    for row in [[], *rows]:
        sheet.append([None, *row])
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(sink := io.BytesIO())
    return sink.getvalue()


def test_a_cell_that_is_merged_over_rows_counts_for_each():
    rows = [["size", "topic"], [1.5, "billing"], [2.5], [3.5], [4.5, "late"], [None, "billing"]]
    result = read(workbook(rows, "C3:C5", "B6:B7"), "topic")
    assert result.tags == [{"billing"}] * 3 + [{"late"}, {"billing"}]
    assert result.column("size") == [1.5, 2.5, 3.5, 4.5, 4.5]
    assert "merged_cells" in result.warnings
    unfilled = read(workbook(rows, "C3:C5"), "topic", fill_merged=False, exclusive=False)
    assert unfilled.tags[:3] == [{"billing"}, set(), set()]


def test_merges_that_only_make_a_header_or_a_row_taller_add_no_row():
    rows = [["size", "topic"], [], [1.5, "billing"], [], [2.5, "late"]]
    result = read(workbook(rows, "B2:B3", "C2:C3", "B4:B5", "C4:C5", "C6:C1000"), "topic")
    assert result.tags == [{"billing"}, {"late"}]
