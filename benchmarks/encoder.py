"""The encoder's rate on long texts, beside ONNX Runtime's own for the same tokens."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import data_folder, parser, print_table
from labelfront.views.encoder_files import read_encoder
from labelfront.views.encoder_sources import reader_of
from labelfront.views.settings import ENCODERS, parse_encoders
from labelfront_runtime.arrays import Array
from labelfront_runtime.views.encoder import WINDOW_TOKENS, Encoder, windows

BATCHES = (1, 4, 16)
LEAST_CHARACTERS = 2500


def seconds(work: Callable[[], Any]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def run(session: Any, ids: Array, batch: int) -> None:
    for part in np.split(ids, range(batch, len(ids), batch)):
        masks = {"attention_mask": np.ones_like(part), "token_type_ids": np.zeros_like(part)}
        session.run(None, {"input_ids": part, **masks})


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    *files, config = read_encoder("minilm", reader_of("minilm", parse_encoders(ENCODERS)["minilm"]))
    encoder = Encoder("minilm", *(np.frombuffer(file, np.uint8) for file in files), config)
    texts = pd.read_csv(data_folder() / "text/reuters/test.csv").text.dropna().drop_duplicates()
    texts = texts[texts.str.len() > LEAST_CHARACTERS][: 3 if quick else 10].tolist()
    encoder.encode(pa.array(["The session opens now."]))
    session, tokenizer = encoder._opened()
    tokens = np.concatenate([ids for text in texts for ids in windows(tokenizer, "", text)])
    full = tokens[: len(tokens) - len(tokens) % WINDOW_TOKENS].reshape(-1, WINDOW_TOKENS)
    ours = len(tokens) / seconds(lambda: encoder.encode(pa.array(texts)))
    rates = [full.size / seconds(partial(run, session, full, batch)) for batch in BATCHES]
    header = ["encoder", *(f"ONNX Runtime, {batch} at a time" for batch in BATCHES), "ratio"]
    row = [*(f"{rate:,.0f}" for rate in (ours, *rates)), f"{max(rates) / ours:.2f}×"]
    print_table("Tokens a CPU second", header, [row])


if __name__ == "__main__":
    main()
