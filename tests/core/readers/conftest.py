import pytest


@pytest.fixture
def small_pieces(monkeypatch):
    """Make a small file span many chunks, and be parsed again for each pass, as a large one is."""
    monkeypatch.setattr("labelfront.readers.source.PIECE_BYTES", 256)
    monkeypatch.setattr("labelfront.readers.formats.delimited._BYTES_PER_COLUMN", 1)
    monkeypatch.setattr("labelfront_runtime.rows.records._ROWS", 10)
    monkeypatch.setattr("labelfront.readers.tables.reader._KEPT_BYTES", 0)
