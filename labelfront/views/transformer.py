"""An encoder's published weights in PyTorch, and from there as the ONNX graph that models hold."""

import io
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers

from labelfront.views.encoder_files import MODEL_CONFIG, WEIGHTS
from labelfront_runtime.messages import listed
from labelfront_runtime.views.encoder import open_graph


def open_transformer(weights: bytes, config: bytes) -> Any:
    """It has no dropout. Only architectures that Transformers has are run, and no model's code."""
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    with TemporaryDirectory() as folder:
        Path(folder, WEIGHTS).write_bytes(weights)
        Path(folder, MODEL_CONFIG).write_bytes(config)
        model, loading = transformers.AutoModel.from_pretrained(
            folder,
            local_files_only=True,
            trust_remote_code=False,
            attn_implementation="eager",
            dtype=torch.float32,
            output_loading_info=True,
        )
    if missing := sorted(name for name in loading["missing_keys"] if is_used(name)):
        raise ValueError(f"{WEIGHTS} lacks {listed(missing)}.")
    return model


def is_used(parameter: str) -> bool:
    """Whether the tokens' vectors depend on it."""
    return not parameter.startswith("pooler.")


class _Tokens(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any) -> Any:
        return self.model(input_ids=input_ids).last_hidden_state


def to_onnx(model: Any) -> bytes:
    """The graph gives the tokens' vectors for one window, which needs no mask."""
    module, out = _Tokens(model.cpu()).eval(), io.BytesIO()
    traced, other = (torch.arange(2, 2 + length)[None] % 7 for length in (5, 23))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module,
            (traced,),
            out,
            input_names=["input_ids"],
            output_names=["last_hidden_state"],
            dynamic_axes={"input_ids": {1: "tokens"}},
            dynamo=False,
        )
        expected = module(other).numpy()
    graph = out.getvalue()
    # Tracing follows one input, and can take its length for a constant.
    (vectors,) = open_graph(graph).run(None, {"input_ids": other.numpy()})
    if not np.allclose(vectors, expected, rtol=1e-2, atol=1e-2 * expected.std()):
        raise ValueError("its ONNX export gives other vectors than PyTorch does.")
    return graph
