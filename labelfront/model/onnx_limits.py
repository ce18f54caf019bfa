"""Which models ONNX can hold. Asking needs no import of `onnx`, which takes a second."""

import numpy as np

from labelfront_runtime.messages import listed, shown
from labelfront_runtime.model_file import ModelFile

MAX_BYTES = 2**25  # The parameters' size is limited, because the graph is built in memory.
MAX_CODES = 20_000  # the graph compares every row with each of a column's codes


def obstacle(model: ModelFile) -> str | None:
    """Why the model cannot be exported, if it cannot."""
    if columns := [part.column for part in model.preprocessor.terms]:
        return f"ONNX export takes numeric features, and these are not: {listed(columns)}."
    for part in model.preprocessor.levels:
        codes = len(part.levels)
        if codes > MAX_CODES or len(np.unique(part.levels.astype(np.float32))) < codes:
            column = shown(model.preprocessor.schema.number_name(part.column))
            return (
                f"ONNX export takes up to {MAX_CODES:,} codes in a column, which must differ in "
                f"single precision, and those of {column} are too many or too long."
            )
    rates = model.preprocessor.rates
    for name, values in rates.values_by_column.items() if rates else ():
        if len(np.unique(values.astype(np.float32))) < len(values):
            return f"ONNX takes codes in single precision, and those of {shown(name)} are too long."
    if (size := _size(model)) > MAX_BYTES:
        return (
            f"Its parameters would take {size / 2**20:,.0f} MiB, and the limit for ONNX "
            f"export is {MAX_BYTES // 2**20} MiB."
        )
    return None


def _size(model: ModelFile) -> int:
    """The bytes that the parameters take as dense arrays."""
    scorer, features = model.scorer, model.preprocessor.features
    kernels = (len(part.used) * (features + 2 * len(part.labels)) for part in scorer.expansions)
    nodes = len(scorer.forest.trees) if scorer.forest else 0
    return 4 * (int(scorer.voters.sum()) * features + sum(kernels) + 3 * nodes)
