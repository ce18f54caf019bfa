import numpy as np
import pandas as pd
import pytest

from labelfront import load_model
from tests.core.jobs import run_job
from tests.core.readers.files import read

TOPICS = 30


def articles(rows, seed, place):
    """Each names its own topic at `place`, and three others in passing, later in the text."""
    rng, texts = np.random.default_rng(seed), []
    topics = rng.integers(TOPICS, size=rows)
    for topic in topics:
        words = [f"filler{n}" for n in rng.integers(2000, size=60)]
        words[place] = f"topic{topic}word{rng.integers(5)}"
        for at in rng.choice(range(30, 60), 3, replace=False):
            words[at] = f"topic{rng.integers(TOPICS)}word{rng.integers(5)}"
        texts.append(" ".join(words))
    return pd.DataFrame({"body": texts, "tags": [f"t{topic}" for topic in topics]})


@pytest.mark.parametrize(("place", "stressed"), [(3, True), (25, False)])
def test_a_beginning_counts_for_more_only_where_it_tells_more(tmp_path, place, stressed):
    train = read(articles(900, 0, place).to_csv(index=False), labels="tags")
    new = articles(300, 1, place)
    run_job(tmp_path, train.dataset, params={"views": ["linear"]})
    model = load_model(tmp_path)
    assert [part.stressed for part in model.preprocessor.terms] == [stressed]
    right = np.mean(np.ravel(model.predict_labels(new[["body"]], top_k=1)) == new["tags"])
    # Blind to their order, a model can only guess among a text's four topics.
    assert right > 0.8 if stressed else right < 0.4
    answer = model.answer(new[["body"]][:1], top_k=1, scores="predicted", explain=1000)
    ((name, why),) = answer["explanations"][0].items()
    total = answer["base_values"][0][name] + sum(each["contribution"] for each in why)
    assert total == pytest.approx(answer["scores"][0][0], abs=1e-3)
