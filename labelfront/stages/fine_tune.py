"""Fine-tuning, as a row of short tasks. Each goes on from the checkpoint that the last one stored.

So other jobs get their turns at the workers, and a crash loses one task's steps. The tuned encoder
is stored with the dataset, for later jobs with the same hold-out.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeVar

from labelfront.checksums import Damaged
from labelfront.dataset.codec import pack, unpack
from labelfront.dataset.store import Store
from labelfront.dataset.stored import StoredDataset
from labelfront.learners.guided.params import ViewParams
from labelfront.splits.split import Split
from labelfront.splits.weights import or_ones
from labelfront.stages.encoders import StoredEncoder, fetch, fetch_weights, read_pin, store_encoder
from labelfront.stages.outputs import Output, name_after
from labelfront.stages.preparation import matrix_bytes, matrix_from
from labelfront.stages.tasks import Executor, Task, allowance
from labelfront.task_cache import cached
from labelfront.views.encoder_files import GRAPH, MODEL_CONFIG, TOKENIZER, WEIGHTS, need_torch
from labelfront.views.examples import Examples
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.encoder import open_tokenizer

P = TypeVar("P")
Report = Callable[[int, int], None]  # takes the steps done, and the most that there will be

VERSION = 1  # changes whenever the same rows would give another encoder
TURN_SECONDS = 20.0
_START_SECONDS = 5.0  # A turn that takes longer to start also lasts longer.


def encoder_for(
    executor: Executor, params: P, sources: Mapping[str, str], folder: Store, *, again: bool = False
) -> tuple[P, StoredEncoder | None]:
    """The encoder that a job starts from, and its parameters with `fine_tune` settled.

    `again` replaces damaged files.
    """
    if not isinstance(params, ViewParams) or (name := params.encoder) is None:
        return params, None
    encoder = None
    if params.fine_tune is not False:
        try:
            executor.run(Task("Looking for PyTorch", partial(need_torch, "Fine-tuning")))
            encoder = fetch_weights(name, sources, folder, executor, again=again)
        except InputError:  # If the encoder is of no use as it is either, `fetch` says so.
            if params.fine_tune:
                raise
    settled = params.model_copy(update={"fine_tune": encoder is not None})
    return settled, encoder or fetch(name, sources, folder, executor, again=again)


@dataclass(frozen=True)
class _Tuning:
    pretrained: StoredEncoder
    folder: Store
    seed: int

    @property
    def checkpoint(self) -> Output:
        return Output(self.folder, "checkpoint")

    @property
    def rows(self) -> tuple[Output, Output]:
        return Output(self.folder, "tokens"), Output(self.folder, "labels")

    def examples(self) -> Examples:
        (training, arrays), labels = unpack(self.rows[0].read()), matrix_from(self.rows[1].read())
        weights = or_ones(arrays.get("weights"), labels.shape[0])
        return Examples(arrays["ids"], arrays["lengths"], labels, weights, training, self.seed)

    def tuned(self) -> StoredEncoder | None:
        """The result, if it is stored and whole. What led to it is then given up."""
        try:
            encoder = read_pin(self.folder)
            encoder.contents()
        except Damaged:
            return None
        for output in (self.checkpoint, *self.rows):
            self.folder.write(output.name, b"")
        return encoder


def fine_tune(
    executor: Executor,
    pretrained: StoredEncoder,
    dataset: StoredDataset,
    split: Callable[[], Split],
    without: str | None,
    seed: int,
    report: Report,
) -> StoredEncoder:
    """`split` is called within a task. The column `without` is no feature."""
    beginning = partial(_begin, pretrained, dataset, split, without, seed)
    tuning, outcome, most, cores = executor.run(Task("Tokenising the texts", beginning))
    call = partial(_take_turn, tuning, TURN_SECONDS)
    turn = Task("Fine-tuning the encoder", call, pretrained.memory, cores, one_node=True)
    while isinstance(outcome, int):
        report(outcome, most)
        outcome = executor.run(turn)
    report(most, most)
    return outcome


def _begin(
    pretrained: StoredEncoder,
    dataset: StoredDataset,
    split: Callable[[], Split],
    without: str | None,
    seed: int,
) -> tuple[_Tuning, StoredEncoder | int, int, int]:
    """Also gives the result or the steps done, the most steps, and the cores that are of use."""
    columns = [each for each in dataset.info.reading.names("text") if each != without]
    holdout, prefix = split().holdout, pretrained.config.prefix
    held = hashlib.sha256(holdout.tobytes()).hexdigest()
    inputs = VERSION, pretrained.checksum, columns, held, seed
    tuning = _Tuning(pretrained, dataset.folder / f"tuned-{name_after(*inputs)}", seed)
    if tuned := tuning.tuned():
        return tuning, tuned, 0, 1
    try:
        examples = tuning.examples()
    except Damaged:
        tokenizer = open_tokenizer(pretrained.read(TOKENIZER))
        examples = Examples.of(dataset, columns, holdout, tokenizer, prefix, seed)
        arrays = {"ids": examples.ids, "lengths": examples.lengths, "weights": examples.weights}
        tuning.rows[0].write(pack(examples.training, arrays))
        tuning.rows[1].write(matrix_bytes(examples.labels))
    done = 0
    with suppress(Damaged):
        done = unpack(tuning.checkpoint.read())[0]["step"]
    return tuning, done, examples.most_steps, examples.most_parts


def _take_turn(tuning: _Tuning, seconds: float) -> StoredEncoder | int:
    """The tuned encoder, or the steps done so far."""
    if tuned := tuning.tuned():  # by another job
        return tuned
    began, pretrained = time.monotonic(), tuning.pretrained
    from labelfront.views.fine_tuning import Standing, Trainer
    from labelfront.views.transformer import open_transformer, to_onnx

    (cores, gpu), examples = allowance(), cached(tuning, tuning.examples)
    model = open_transformer(pretrained.read(WEIGHTS), pretrained.read(MODEL_CONFIG))
    trainer = Trainer(model, pretrained.config.pooling, examples, gpu)
    with suppress(Damaged):
        standing, state = unpack(tuning.checkpoint.read())
        trainer.resume(Standing(**standing), state)
        del state
    end = time.monotonic() + seconds * max((time.monotonic() - began) / _START_SECONDS, 1)
    trainer.train(cores, lambda: time.monotonic() < end)
    if not trainer.standing.finished:
        tuning.checkpoint.write(pack(asdict(trainer.standing), trainer.state))
        return trainer.standing.step
    del trainer
    files = {GRAPH: to_onnx(model), TOKENIZER: pretrained.read(TOKENIZER)}
    store_encoder(tuning.folder, files, pretrained.config)
    return tuning.tuned() or 0
