"""Trains an encoder under a linear layer for all labels, until held-out rows gain no more.

Only the encoder is kept. Each label then fits its own direction on the encoder's vectors.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from labelfront.cancel import checkpoint
from labelfront.views.examples import Examples
from labelfront.views.transformer import is_used
from labelfront_runtime.arrays import Array

# For ten million weights. The encoder's rate falls with the root of their number.
_RATE, _HEAD_RATE, _WARM_UP_STEPS = 1.5e-4, 5e-3, 20
_VECTOR_LENGTH = 8.0
_BALANCE = 0.25  # A positive counts as (negatives / positives) to this power.
# The weights are averaged over about the last fifth of the steps. That does what a falling rate
# would, and needs no number of steps beforehand.
_AVERAGING = 5
# The held-out loss is checked after an epoch, and whenever the steps have grown by this factor.
_FIRST_CHECK, _CHECK_FACTOR, _LEAST_GAIN = (20, 1000), 1.4, 0.01
_LEAST_STEPS = 100  # The loss may stand still at first, while the linear layer learns.
_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda tokens: tokens.mean(0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.amax(0),
    "lasttoken": lambda tokens: tokens[-1],
}


@dataclass
class Standing:
    step: int = 0
    next_check: int = 0
    loss: float = math.inf  # of the best weights, on the held-out rows
    finished: bool = False


class Trainer:
    """Its `standing` and its `state` are all that training needs to go on."""

    def __init__(self, model: Any, pooling: str, examples: Examples, gpu: bool) -> None:
        self._device = "cuda" if gpu and torch.cuda.is_available() else "cpu"
        self.model, self._pool, self._examples = model.to(self._device), pooling, examples
        labels, columns = examples.labels[: examples.training], examples.ids.shape[1]
        weights = examples.weights[: examples.training].astype(np.float64)
        odds = (weights @ (labels > 0) + 1) / (weights.sum() - weights @ (labels != 0) + 1)
        self._positive_weights = self._tensor(odds**-_BALANCE)
        head = self._tensor(np.zeros((len(odds), columns * model.config.hidden_size)))
        self._head = [head, self._tensor((1 - _BALANCE) * np.log(odds))]
        # Words that the training rows lack must stay comparable with those that they have.
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(is_used(name) and not name.startswith("embeddings."))
        tuned = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._parameters = [*tuned, *(each.requires_grad_() for each in self._head)]
        # Every parameter becomes a view of one vector.
        self._weights = torch.nn.utils.parameters_to_vector(self._parameters).detach()
        torch.nn.utils.vector_to_parameters(self._weights, self._parameters)
        self._gradient = torch.zeros_like(self._weights)
        self._state = {name: self._weights.clone() for name in ("average", "best")}
        self._state |= {name: self._gradient.clone() for name in ("exp_avg", "exp_avg_sq")}
        self._state["weights"], self._tuned = self._weights, sum(each.numel() for each in tuned)
        self.standing = Standing(next_check=int(np.clip(examples.epoch_steps, *_FIRST_CHECK)))

    @property
    def state(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy() for name, tensor in self._state.items()}

    def resume(self, standing: Standing, state: dict[str, Array]) -> None:
        self.standing = standing
        for name, tensor in self._state.items():
            tensor.copy_(torch.tensor(state[name]))

    def train(self, cores: int, go_on: Callable[[], bool]) -> None:
        """Once it has finished, the model has the best weights."""
        now, optimiser = self.standing, self._optimiser()
        with _threads(cores) as threads:
            while not now.finished:
                self._step(optimiser, threads)
                if now.step in (now.next_check, self._examples.most_steps):
                    self._check(threads)
                if not go_on():
                    break
        if now.finished:
            self._weights.copy_(self._state["best"])

    def _optimiser(self) -> Any:
        rates = _RATE * min((1e7 / self._tuned) ** 0.5, 10), _HEAD_RATE
        groups, state = [], {}
        for span, rate in zip((slice(self._tuned), slice(self._tuned, None)), rates, strict=True):
            weights = self._weights[span]
            weights.grad = self._gradient[span]
            state[weights] = {name: self._state[name][span] for name in ("exp_avg", "exp_avg_sq")}
            state[weights]["step"] = self._tensor(self.standing.step)
            groups.append({"params": [weights], "full_rate": rate})
        optimiser = torch.optim.AdamW(groups, fused=True)
        optimiser.state.update(state)
        return optimiser

    def _step(self, optimiser: Any, threads: ThreadPoolExecutor) -> None:
        def gradients(rows: Array) -> Any:
            return torch.autograd.grad(self._loss(rows), self._parameters, materialize_grads=True)

        rows = self._examples.batch(self.standing.step)
        totals = self._gradient.zero_().split([each.numel() for each in self._parameters])
        # The sum has one order, so that no result depends on the number of cores.
        for part in threads.map(gradients, self._parts(rows, len(rows))):
            checkpoint()
            for total, gradient in zip(totals, part, strict=True):
                total.add_(gradient.reshape(-1))
        step = self.standing.step = self.standing.step + 1
        for group in optimiser.param_groups:
            group["lr"] = group["full_rate"] * min(step / _WARM_UP_STEPS, 1)
        optimiser.step()
        self._state["average"].lerp_(self._weights, min(_AVERAGING / step, 1.0))

    def _check(self, threads: ThreadPoolExecutor) -> None:
        now, latest, loss = self.standing, self._weights.clone(), 0.0
        self._weights.copy_(self._state["average"])
        parts = self._parts(self._examples.held, self._examples.batch_rows)
        for part in threads.map(torch.no_grad()(self._loss), parts):
            checkpoint()
            loss += float(part)
        self._weights.copy_(latest)
        gains = loss < (1 - _LEAST_GAIN) * now.loss or now.step < _LEAST_STEPS
        now.finished = not gains or now.step == self._examples.most_steps
        now.next_check = math.ceil(_CHECK_FACTOR * now.step)
        if loss < now.loss:
            now.loss = loss
            self._state["best"].copy_(self._state["average"])

    def _parts(self, rows: Array, on_gpu: int) -> list[Array]:
        if self._device == "cpu":
            return self._examples.parts(rows)
        return np.array_split(rows, -(-len(rows) // on_gpu))

    def _loss(self, rows: Array) -> Any:
        examples = self._examples
        cells = zip(*(each[rows].swapaxes(0, 1) for each in (examples.ids, examples.lengths)))  # noqa: B905
        vectors = torch.cat([self._vectors(*column) for column in cells], dim=1)
        truth = self._tensor(examples.labels[rows].toarray())
        return functional.binary_cross_entropy_with_logits(
            functional.linear(_VECTOR_LENGTH * vectors, *self._head),
            truth.clamp(min=0),
            weight=(truth >= 0) * self._tensor(examples.weights[rows, None]),
            pos_weight=self._positive_weights,
            reduction="sum",
        )

    def _vectors(self, ids: Array, lengths: Array) -> Any:
        """One column's, pooled as the runtime's `Encoder` pools them."""
        rows, sizes = np.nonzero(lengths)[0], lengths[lengths > 0]
        ids, mask = ids[lengths > 0, : sizes.max()], np.arange(sizes.max()) < sizes[:, None]
        ids, mask = (self._tensor(each, torch.long) for each in (ids, mask))
        tokens = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        pairs = zip(tokens.unbind(), sizes.tolist(), strict=True)
        pooled = torch.stack([_POOLINGS[self._pool](each[:size]) for each, size in pairs])
        shares = self._tensor((np.arange(len(lengths))[:, None] == rows) * sizes)
        return functional.normalize(shares @ pooled, dim=1)

    def _tensor(self, values: Any, dtype: Any = torch.float32) -> Any:
        return torch.tensor(values, dtype=dtype, device=self._device)


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """PyTorch gets one thread in each, since its rounding depends on their number."""
    before, threads = torch.get_num_threads(), ThreadPoolExecutor(count)
    torch.set_num_threads(1)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
