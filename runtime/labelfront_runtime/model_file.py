"""Reading and checking `model.safetensors`. docs/results.md describes the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from scipy import sparse

from labelfront_runtime.arrays import Array, Matrix
from labelfront_runtime.errors import InputError
from labelfront_runtime.kernels import Kernel
from labelfront_runtime.panel import Expansions, Panel
from labelfront_runtime.views.preprocessor import Preprocessor

FORMAT = "labelfront-model"
FORMAT_VERSION = 1

PANEL_LABELS = 512
PANEL_BYTES = 2**24
_BY_PANEL = ("voters.weights", "expansions.rows", "expansions.coefficients")
_NAMES, _KERNELS = TypeAdapter(list[str]), TypeAdapter(list[Kernel])


class ModelFile:
    """All but the labels' weights is read at once. Those are read a panel at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            self._check_version(file.metadata() or {})
            names = [name for name in file.keys() if name not in _BY_PANEL]  # noqa: SIM118
            arrays = {name: _finite(file.get_tensor(name)) for name in names}
            document = json.loads(arrays["document"].tobytes())
            self.labels = _NAMES.validate_python(document["labels"])
            self.job: dict[str, Any] = document["job"]
            self.preprocessor = Preprocessor.from_state(document["preprocessing"], arrays)
            self.calibration: Array = arrays["labels.calibration"]
            self._kernels = _KERNELS.validate_python(document["kernels"])
            self._arrays = arrays
            self._check_shapes({name: file.get_slice(name).get_shape() for name in _BY_PANEL})
            self._support = self._read_support()

    @property
    def size(self) -> int:
        """The bytes that the parameters take as dense arrays."""
        features, vectors = self.preprocessor.features, len(self._arrays["support.rows"])
        return int(self._label_bytes().sum()) + 4 * features * vectors

    def panels(self) -> Iterator[Panel]:
        first, held = 0, 0
        for label, size in enumerate(self._label_bytes().tolist()):
            if label > first and (label - first == PANEL_LABELS or held + size > PANEL_BYTES):
                yield self.panel(first, label)
                first, held = label, 0
            held += size
        yield self.panel(first, len(self.labels))

    def panel(self, first: int, stop: int) -> Panel:
        """The labels from `first` up to `stop`."""
        voters, terms = self._arrays["labels.voters"], self._arrays["labels.terms"]
        own_voters = slice(int(voters[:first].sum()), int(voters[:stop].sum()))
        own_terms = slice(int(terms[:first].sum()), int(terms[:stop].sum()))
        with self._open() as file:
            weights = _read(file, "voters.weights", own_voters, np.float32)
            rows = _read(file, "expansions.rows", own_terms, np.int64)
            coefficients = _read(file, "expansions.coefficients", own_terms, np.float64)
            return Panel(
                self._arrays["labels.bias"][first:stop],
                voters[first:stop],
                np.ascontiguousarray(weights.T),
                self._arrays["voters.bias"][own_voters],
                list(self._expansions(slice(first, stop), rows, coefficients)),
            )

    def _expansions(self, own: slice, rows: Array, coefficients: Array) -> Iterator[Expansions]:
        kernels, terms = self._arrays["labels.kernel"][own], self._arrays["labels.terms"][own]
        support_rows = self._arrays["support.rows"]
        places = np.searchsorted(support_rows, rows)
        _require(np.array_equal(support_rows[places], rows), "a support vector is missing")
        starts = np.concatenate([[0], np.cumsum(terms)])
        table = sparse.csr_array((coefficients, places, starts), (len(terms), len(support_rows)))
        for kernel in np.unique(kernels[terms > 0]):
            labels = np.flatnonzero(kernels == kernel)
            part = table[labels]
            used = np.flatnonzero(np.bincount(part.indices))
            dense = part[:, used].T.toarray(order="C")
            yield Expansions(self._kernels[kernel], labels, self._support, used, dense)

    def _label_bytes(self) -> Array:
        linear = self._arrays["labels.voters"] * self.preprocessor.features
        kernel = (self._arrays["labels.terms"] > 0) * len(self._arrays["support.rows"])
        return np.asarray(4 * linear + 8 * kernel)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        if not self.path.is_file():
            raise InputError("model_not_found", f"There is no model file at {str(self.path)!r}.")
        try:
            with safe_open(self.path, "numpy") as file:
                yield file
        except InputError:
            raise
        except (SafetensorError, ValueError, LookupError, TypeError) as error:
            message = f"{self.path.name!r} is not a Labelfront model, or is damaged: {error}"
            raise InputError("bad_model", message) from error

    def _check_version(self, metadata: dict[str, str]) -> None:
        _require(metadata.get("format") == FORMAT, "another program wrote it")
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise InputError(
                "newer_format",
                f"This model is in format {metadata['format_version']}, and this version of "
                f"Labelfront reads up to {FORMAT_VERSION}. Upgrade Labelfront.",
            )

    def _check_shapes(self, shapes: dict[str, list[int]]) -> None:
        shapes = shapes | {name: list(array.shape) for name, array in self._arrays.items()}
        voters, terms, kernel = (self._arrays[f"labels.{n}"] for n in ("voters", "terms", "kernel"))
        count = len(self.labels)
        expected = {f"labels.{name}": [count] for name in ("bias", "voters", "terms", "kernel")}
        expected |= {
            "labels.calibration": [count, 2],
            "voters.weights": [voters.sum(), self.preprocessor.features],
            "voters.bias": [voters.sum()],
            "expansions.rows": [terms.sum()],
            "expansions.coefficients": [terms.sum()],
        }
        for name, shape in expected.items():
            _require(shapes[name] == shape, f"{name} has the wrong shape")
        whole = voters.dtype == terms.dtype == kernel.dtype == np.int64
        _require(whole and min(voters.min(), terms.min()) >= 0, "its counts are wrong")
        _require(np.isin(kernel[terms > 0], range(len(self._kernels))).all(), "a kernel is missing")

    def _read_support(self) -> Matrix:
        shape = (len(self._arrays["support.rows"]), self.preprocessor.features)
        if not shape[0]:
            return None
        if not self.preprocessor.sparse:
            return self._arrays["support.vectors"].reshape(shape)
        starts = np.concatenate([[0], np.cumsum(self._arrays["support.lengths"])])
        parts = (self._arrays["support.values"], self._arrays["support.features"], starts)
        support = sparse.csr_array(parts, shape=shape)
        support.check_format(full_check=True)
        return support


def _read(file: Any, name: str, rows: slice, dtype: type) -> Array:
    tensor = file.get_slice(name)
    if rows.start == rows.stop:
        return np.zeros((0, *tensor.get_shape()[1:]), dtype)
    return _finite(np.asarray(tensor[rows], dtype))


def _finite(array: Array) -> Array:
    _require(np.isfinite(array).all(), "it holds a value that is not finite")
    return array


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
