"""Reading and checking `model.safetensors`. docs/model-file.md describes the format."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors import SafetensorError
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.decisions import Decisions
from labelfront_runtime.errors import InputError
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.scorer import Expansions, Scorer
from labelfront_runtime.tensors import TensorFile
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_runtime.views.trees import Forest, Trees
from labelfront_runtime.weights import DenseTable, SparseTable, Table

FILE_NAME = "model.safetensors"
FORMAT = "labelfront-model"
FORMAT_VERSION = 3

_NAMES, _KERNELS = TypeAdapter(list[str]), TypeAdapter(list[Kernel])
# The checksum answers for the weights, a threshold may be infinite, and keys check themselves.
_UNCHECKED = ("tables.", "labels.thresholds", "keys.")
_DENSE_FROM = 0.05  # the share of kernel coefficients from which a dense product is quicker


class ModelFile:
    """A checked model. With `mapped`, its weights stay in the file."""

    def __init__(self, path: Path, *, mapped: bool = False) -> None:
        path = path / FILE_NAME if path.is_dir() else path
        if not path.is_file():
            raise InputError("model_not_found", f"There is no model file at {str(path)!r}.")
        try:
            file = TensorFile(path, mapped=mapped)
            version, arrays = _version(file.metadata), file.arrays()
            self.content, self.version, self.arrays = file.content, version, arrays
            for name, array in arrays.items():
                if array.dtype.kind == "f" and not name.startswith(_UNCHECKED):
                    _require(np.isfinite(array).all(), "it holds a value that is not finite")
            document = json.loads(arrays["document"].tobytes())
            if version < FORMAT_VERSION:
                document, arrays = _upgraded(document, arrays, version)
            self.job: dict[str, Any] = document["job"]
            self.preprocessor = Preprocessor.from_state(document["preprocessing"], arrays)
            # Millions of names are worth holding once.
            names, known = document.pop("labels"), self.preprocessor.schema.labels
            self.labels = known.copy() if names == known else _NAMES.validate_python(names)
            del names
            self.decisions = Decisions.from_state(document["decisions"], arrays)
            self.scorer = self._scorer(document, arrays)
        except InputError:
            raise
        except (SafetensorError, ValueError, LookupError, TypeError) as error:
            message = f"{path.name!r} is not a Labelfront model, or is damaged: {error}"
            raise InputError("bad_model", message) from error

    def _scorer(self, document: dict[str, Any], arrays: Mapping[str, Array]) -> Scorer:
        _check_counts(arrays, len(self.labels))
        features, bias = self.preprocessor.features, arrays["voters.bias"]
        tables = [_table(arrays, f"tables.{index}.") for index in range(document["tables"])]
        for table in tables:
            _check_table(table, features)
        voters = np.sort(np.concatenate([np.zeros(0, int), *(table.voters for table in tables)]))
        _require(np.array_equal(voters, np.arange(len(bias))), "a voter's weights are missing")
        opposite = document.get("opposite")
        _require(opposite is None or (opposite in (0, 1) and len(self.labels) == 2), "no opposite")
        kernels = _KERNELS.validate_python(document["kernels"])
        expansions = list(_expansions(arrays, kernels, _support(arrays, features)))
        forest = _forest(arrays, len(self.labels), features)
        compressed = arrays["labels.compressed"] > 0
        parts = tables, expansions, opposite, forest, compressed if compressed.any() else None
        return Scorer(arrays["labels.bias"], arrays["labels.voters"], *parts)


def _version(metadata: Mapping[str, str]) -> int:
    _require(metadata.get("format") == FORMAT, "another program wrote it")
    version = int(metadata["format_version"])
    if version > FORMAT_VERSION:
        raise InputError(
            "newer_format",
            f"This model is in format {version}, and this version of Labelfront reads up to "
            f"{FORMAT_VERSION}. Upgrade Labelfront.",
        )
    return version


def _upgraded(
    document: dict[str, Any], arrays: dict[str, Array], version: int
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Formats 1 and 2 have each label's threshold within its bias, and format 1 has one table."""
    zeros = np.zeros(len(document["labels"]), np.float32)
    arrays = arrays | {"labels.thresholds": zeros, "labels.compressed": zeros.astype(np.uint8)}
    if version == 1:
        document = document | {"tables": 1, "decisions": {}}
        arrays["tables.0.voters"] = np.arange(len(arrays["voters.bias"]))
        arrays["tables.0.dense"] = np.ascontiguousarray(arrays["voters.weights"].T, np.float32)
    return document, arrays


def _check_counts(arrays: Mapping[str, Array], labels: int) -> None:
    voters, terms, kernel = (arrays[f"labels.{name}"] for name in ("voters", "terms", "kernel"))
    per_label = "bias", "voters", "terms", "kernel", "compressed"
    expected = {f"labels.{name}": (labels,) for name in per_label}
    expected |= {
        "labels.calibration": (labels, 2),
        "voters.bias": (voters.sum(),),
        "expansions.rows": (terms.sum(),),
        "expansions.coefficients": (terms.sum(),),
    }
    for name, shape in expected.items():
        _require(arrays[name].shape == shape, f"{name} has the wrong shape")
    whole = voters.dtype.kind == terms.dtype.kind == kernel.dtype.kind == "i"
    _require(whole and min(voters.min(), terms.min()) >= 0, "its counts are wrong")


def _table(arrays: Mapping[str, Array], prefix: str) -> Table:
    voters = arrays[prefix + "voters"]
    bias = arrays["voters.bias"][voters]
    if prefix + "dense" in arrays:
        return DenseTable(voters, bias, arrays[prefix + "dense"])
    parts = (arrays[prefix + name] for name in ("steps", "starts", "places", "values"))
    return SparseTable(voters, bias, *parts)


def _check_table(table: Table, features: int) -> None:
    """Check the table's shape. The checksum covers its weights, so they are not read."""
    if isinstance(table, DenseTable):
        sound = table.weights.shape == (features, len(table.voters))
    else:
        starts = table.starts
        sound = bool(
            starts.shape == (features + 1,)
            and starts.dtype == np.int32
            and table.places.dtype == np.uint16
            and table.places.shape == table.values.shape == (starts[-1],)
            and table.steps.shape == table.voters.shape
            and (table.steps > 0).all()
            and (np.diff(starts, prepend=0) >= 0).all()
        )
    _require(sound, "the weights do not match the features and labels")


def _forest(arrays: Mapping[str, Array], labels: int, features: int) -> Forest | None:
    nodes = arrays.get("labels.nodes", np.zeros(labels, np.int32))
    _require(nodes.shape == (labels,) and nodes.dtype.kind == "i", "its counts are wrong")
    if not nodes.any():
        return None
    forest = Forest(Trees.from_arrays(arrays), nodes)
    forest.check(features)
    return forest


def _support(arrays: Mapping[str, Array], features: int) -> Matrix:
    shape = (len(arrays["support.rows"]), features)
    if not shape[0]:
        return None
    if "support.vectors" in arrays:
        return arrays["support.vectors"].reshape(shape)
    starts = np.concatenate([[0], np.cumsum(arrays["support.lengths"])])
    support = sparse.csr_array(
        (arrays["support.values"], arrays["support.features"], starts), shape
    )
    support.check_format(full_check=True)
    return support


def _expansions(
    arrays: Mapping[str, Array], kernels: list[Kernel], support: Matrix
) -> Iterator[Expansions]:
    kernel_of, terms = arrays["labels.kernel"], arrays["labels.terms"]
    rows, support_rows = arrays["expansions.rows"], arrays["support.rows"]
    indices = np.searchsorted(support_rows, rows)
    _require(np.array_equal(support_rows[indices], rows), "a support vector is missing")
    parts = (arrays["expansions.coefficients"], indices, np.concatenate([[0], np.cumsum(terms)]))
    table = sparse.csr_array(parts, (len(terms), len(support_rows)))
    for kernel in np.unique(kernel_of[terms > 0]):
        _require(0 <= kernel < len(kernels), "a kernel is missing")
        labels = np.flatnonzero((kernel_of == kernel) & (terms > 0))
        of_labels = table[labels]
        used = np.flatnonzero(np.bincount(of_labels.indices))
        of_labels = of_labels[:, used].T
        dense = of_labels.nnz >= _DENSE_FROM * len(used) * len(labels)
        coefficients = of_labels.toarray(order="C") if dense else of_labels.tocsr()
        yield Expansions(kernels[kernel], labels, support, used, coefficients)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
