"""A plain fine-tuning script, as one would write it with Transformers."""

import numpy as np
import torch
from sklearn.metrics import f1_score
from transformers import AutoModel, AutoTokenizer, get_linear_schedule_with_warmup

from labelfront_runtime.arrays import Array

MODEL, BATCH, TOKENS = "sentence-transformers/all-MiniLM-L6-v2", 32, 64
OWN_THRESHOLD_POSITIVES = 30


def fine_tuned(texts: list[str], Y: Array, new: list[str], epochs: int) -> Array:
    """It trains on 85% of the rows, tunes its thresholds on the rest, and predicts the new rows."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, tokenizer = np.random.default_rng(0), AutoTokenizer.from_pretrained(MODEL)
    encoder = AutoModel.from_pretrained(MODEL)
    encoder.embeddings.requires_grad_(False)
    head = torch.nn.Linear(encoder.config.hidden_size, Y.shape[1])
    ids = tokenizer([*texts, *new], truncation=True, max_length=TOKENS)["input_ids"]
    held, train = np.split(rng.permutation(len(texts)), [round(0.15 * len(texts))])

    def batches(rows: Array) -> list[Array]:
        """Of like length, which saves padding."""
        rows = rows[np.argsort([len(ids[row]) + 2 * rng.random() for row in rows])]
        return np.array_split(rows, -(-len(rows) // BATCH))

    def logits(rows: Array) -> torch.Tensor:
        inputs = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt")
        mask = inputs["attention_mask"][..., None]
        return head((encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))

    groups = [{"params": encoder.parameters()}, {"params": head.parameters(), "lr": 5e-3}]
    optimiser = torch.optim.AdamW(groups, lr=1.5e-4, fused=True)
    steps = epochs * len(batches(train))
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 20, steps)
    encoder.train()
    for _ in range(epochs):
        epoch = batches(train)
        for rows in map(epoch.__getitem__, rng.permutation(len(epoch))):
            truth = torch.tensor(Y[rows], dtype=torch.float32)
            torch.nn.functional.binary_cross_entropy_with_logits(logits(rows), truth).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()

    encoder.eval()
    scores = np.zeros((len(ids), Y.shape[1]))
    with torch.no_grad():
        for rows in batches(np.append(held, np.arange(len(texts), len(ids)))):
            scores[rows] = logits(rows).sigmoid()
    return np.asarray(scores[len(texts) :] > _thresholds(scores[held], Y[held]))


def _thresholds(scores: Array, Y: Array) -> Array:
    """A label with enough held-out positives has its own. The others share the best for all."""
    grid = np.arange(0.1, 0.71, 0.025)
    each, pooled = (
        np.array([f1_score(Y, scores > cut, average=average, zero_division=0) for cut in grid])
        for average in (None, "micro")
    )
    shared = grid[np.argmax(each.mean(axis=1) + pooled)]
    return np.where(Y.sum(axis=0) < OWN_THRESHOLD_POSITIVES, shared, grid[each.argmax(axis=0)])
