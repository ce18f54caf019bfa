import pickle
import threading
from functools import partial

import pytest

from labelfront.cancel import Cancelled, checkpoint
from labelfront.checksums import Damaged
from labelfront.dataset.store import LocalStore
from labelfront.stages.outputs import Output
from labelfront.stages.tasks import LocalExecutor, Task
from labelfront.task_cache import cached


def test_a_later_task_takes_held_results():
    executor = LocalExecutor()
    squares = executor.hold(Task("Squaring", partial(pow, n, 2)) for n in range(4))
    assert executor.run(Task("Adding", lambda: sum(held.get() for held in squares))) == 14


def test_a_task_stops_at_its_next_checkpoint_and_no_other_starts():
    stop, steps = threading.Event(), []

    def work():
        steps.append("before")
        stop.set()
        checkpoint()
        steps.append("after")

    with pytest.raises(Cancelled):
        LocalExecutor(stop).map([Task("Working", work)] * 2)
    checkpoint()
    assert steps == ["before"]


def test_tasks_share_what_one_has_cached():
    first, second = LocalExecutor().map([Task("Loading", partial(cached, "key", object))] * 2)
    assert first is second


@pytest.mark.parametrize("harm", [lambda b: b[:-1], lambda b: b[:9] + b"?" + b[10:], lambda b: b""])
def test_a_damaged_output_is_named_and_made_again(tmp_path, harm):
    output, file = Output(LocalStore(tmp_path), "a/b"), tmp_path / "a/b"
    assert output.read_or_make(lambda: b"content") == b"content"
    assert output.read_or_make(pytest.fail) == b"content"
    file.write_bytes(harm(file.read_bytes()))
    with pytest.raises(Damaged, match="a/b") as caught:
        output.read()
    assert pickle.loads(pickle.dumps(caught.value)).name == "a/b"
    assert output.read_or_make(lambda: b"content") == output.read() == b"content"
