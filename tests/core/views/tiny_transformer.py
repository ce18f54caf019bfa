"""A tiny BERT that is published as safetensors alone, and texts that only its training can tell."""

import numpy as np
import pandas as pd

from tests.core.views.tiny_encoder import WORDS, saved


def saved_weights(folder, files=None):
    import torch
    from transformers import BertConfig, BertModel

    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = BertConfig(vocab_size=len(WORDS), num_hidden_layers=1, initializer_range=0.1, **shape)
    BertModel(config).save_pretrained(folder)
    return saved(folder, {"onnx/model.onnx": None} | (files or {}))


def chases(rows, seed=0):
    """The label says whether the dog comes before the cat. No word or pair of words shows that."""
    rng = np.random.default_rng(seed)
    words, first = rng.choice(["a", "car", "bus", "query"], (rows, 9)), rng.random(rows) < 0.5
    words[:, 2], words[:, 6] = np.where(first, "dog", "cat"), np.where(first, "cat", "dog")
    notes = [" ".join(each) for each in words]
    return pd.DataFrame({"note": notes, "is_dog_first": first.astype(int)})
