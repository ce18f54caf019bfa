"""Keeps small what the database holds, and a runner passes on, for each label."""

import pyarrow as pa


def compressed(content: bytes) -> bytes:
    return len(content).to_bytes(8) + bytes(pa.compress(content, "zstd", asbytes=True))


def decompressed(content: bytes) -> bytes:
    size = int.from_bytes(content[:8])
    return bytes(pa.decompress(memoryview(content)[8:], size, "zstd", asbytes=True))
