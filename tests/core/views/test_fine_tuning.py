"""Fine-tuning and safetensors in one process. The last test takes a real multilingual model."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.metrics import f1_score, silhouette_score

from labelfront import VMFClassifier, load_model
from labelfront.dataset.store import MemoryStore
from labelfront.learners.choose import make_learner
from labelfront.spec import parse_params
from labelfront.stages import fine_tune
from labelfront.stages.encoders import fetch, fetch_weights
from labelfront.stages.local import train_all
from labelfront.stages.tasks import LocalExecutor
from labelfront.views import encoder_files
from labelfront.views.examples import Examples
from labelfront.views.fine_tuning import Trainer
from labelfront.views.transformer import open_transformer
from labelfront_runtime.errors import InputError
from labelfront_runtime.views.encoder import POOLINGS, open_tokenizer
from tests.core.jobs import read_csv, run_job
from tests.core.model.test_explanations import assert_adds_up
from tests.core.views.test_encoder import sightings
from tests.core.views.tiny_encoder import saved
from tests.core.views.tiny_transformer import chases, saved_weights

TUNED = {"encoder": "tiny", "fine_tune": True}


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    sources = {"tiny": saved_weights(tmp_path / "tiny"), "onnx": saved(tmp_path / "onnx")}
    monkeypatch.setenv("LABELFRONT_ENCODERS", ",".join(f"{k}={v}" for k, v in sources.items()))
    return {name: str(folder) for name, folder in sources.items()}


@pytest.fixture
def read(tmp_path):
    return lambda frame, **more: read_csv(
        tmp_path / "rows.csv", frame, **more or {"columns": {"note": "text"}}
    )


def learner_of(dataset):
    return make_learner(parse_params("vmf-eda", TUNED), dataset.info)


def tuned_graph(dataset, cores=1):
    preparation, _, _ = train_all(LocalExecutor(threads=cores), dataset, learner_of(dataset))
    return preparation.preprocessor.maps[-1].graph.tobytes()


def trainer_of(dataset, source, holdout):
    stored = fetch_weights("tiny", {"tiny": str(source)}, MemoryStore(), LocalExecutor())
    weights, config, tokenizer = stored.contents()
    examples = Examples.of(dataset, ["note"], holdout, open_tokenizer(tokenizer), "", 0)
    model = open_transformer(weights, config)
    return Trainer(model, stored.config.pooling, examples, gpu=False), examples


def test_it_draws_the_classes_apart_where_words_cannot(tmp_path, read):
    def separation(model):
        vectors = model.preprocessor.maps[-1].encoder.encode(pa.array(new.note))
        return silhouette_score(vectors, new.is_dog_first)

    dataset, new = read(chases(400)), chases(200, seed=1)
    validation = run_job(tmp_path / "tuned", dataset, params=TUNED)[2].metrics["validation"]
    run_job(tmp_path / "frozen", dataset, params={"encoder": "tiny"})
    tuned, frozen = (load_model(tmp_path / name) for name in ("tuned", "frozen"))
    assert separation(tuned) > 0.5 > 0.1 > separation(frozen)
    assert f1_score(new.is_dog_first, tuned.predict(new[["note"]])) > 0.97
    assert (validation["rows"], validation["macro_f1"]) == pytest.approx((60, 1), rel=0.1)
    assert assert_adds_up(tuned, new.note[:3].tolist()) == {"note"}


def test_words_with_a_weak_signal_do_not_draw_the_threshold_down(tmp_path, read):
    def hinted(rows, seed):
        """A fifth of the rows are positives, and their first word is a little more often `car`."""
        frame = chases(rows, seed).query("is_dog_first == 0 or index % 4 == 0")
        chance = np.random.default_rng(seed).random(len(frame))
        hint = np.where(chance < 0.15 + 0.3 * frame.is_dog_first, "car car ", "bus bus ")
        return frame.assign(note=hint + frame.note)

    new = hinted(400, seed=1)
    run_job(tmp_path / "job", read(hinted(800, seed=0)), params=TUNED)
    assert f1_score(new.is_dog_first, load_model(tmp_path / "job").predict(new[["note"]])) > 0.95


def test_cores_and_checkpoints_do_not_change_a_bit(read, monkeypatch):
    expected = tuned_graph(read(chases(40)))
    monkeypatch.setattr(fine_tune, "TURN_SECONDS", 0.01)
    assert tuned_graph(read(chases(40)), cores=3) == expected


def test_a_later_job_finds_it_stored_and_a_damaged_one_is_made_again(read, monkeypatch):
    expected = tuned_graph(dataset := read(chases(40)))
    files = dataset.folder.files
    (graph,) = (name for name in files if name.endswith(".onnx"))
    assert not any(files[name] for name in files if name.endswith(("checkpoint", "tokens")))
    with monkeypatch.context() as patch:
        patch.delattr(Trainer, "train")
        assert tuned_graph(dataset) == expected
    files[graph] = files[graph][:-1]
    assert tuned_graph(dataset) == expected


def test_held_out_labels_never_move_a_weight(read, sources):
    frame, holdout, weights = chases(80), np.arange(80) < 20, []
    for truth in (frame.is_dog_first, frame.is_dog_first ^ holdout):
        trainer, _ = trainer_of(read(frame.assign(is_dog_first=truth)), sources["tiny"], holdout)
        for _ in range(22):
            trainer.train(1, lambda: False)
        weights.append((trainer.state["weights"].tobytes(), trainer.standing.loss))
    assert weights[0][0] == weights[1][0]
    assert weights[0][1] != weights[1][1]


def test_labels_that_are_noise_validate_as_noise(tmp_path, read):
    noise = np.random.default_rng(0).random((400, 12)) < [0.01, 0.03, *[0.3] * 10]
    frame = chases(400)[["note"]].join(pd.DataFrame(noise.astype(int)).add_prefix("is_"))
    frame.loc[::7, "is_5"] = None
    run, results, done = run_job(tmp_path / "job", read(frame), params=TUNED)
    assert abs(np.mean([label["validation"]["mcc"] for label in done.labels[2:]])) < 0.1
    held = np.flatnonzero(run.preparation.split.holdout)
    assert all(np.isin(result.fit.heldout.rows, held).all() for result in results)


@pytest.mark.parametrize("split", [{"time": "day"}, {"group": "day"}, {"fold": "day"}])
def test_it_holds_rows_out_as_the_split_asks(tmp_path, read, split):
    frame = chases(120).assign(day=np.arange(120) // 10)
    run, [result], _ = run_job(tmp_path / "job", read(frame), params=TUNED, split=split)
    held = frame.index.isin(result.fit.heldout.rows)
    assert held.any()
    assert not set(frame.day[held]) & set(frame.day[~run.preparation.split.holdout])


def test_rare_labels_take_the_tuned_encoder_too(tmp_path, read):
    frame = chases(500)
    rare = pd.DataFrame(np.arange(500)[:, None] % 250 == np.arange(250)).add_prefix("is_")
    run, results, _ = run_job(tmp_path / "job", read(frame.join(rare.astype(int))), params=TUNED)
    assert make_learner(run.spec.params, run.dataset.info).features.shortlists
    assert all("encoder" in result.fit.details["views"] for result in results)
    new = chases(100, seed=1)
    assert (
        f1_score(new.is_dog_first, load_model(tmp_path / "job").predict(new[["note"]])[:, 0]) > 0.8
    )


@pytest.mark.parametrize("pooling", POOLINGS)
def test_training_sees_the_vectors_that_the_export_gives(tmp_path, read, pooling):
    source = saved_weights(
        tmp_path / "pooled", {"1_Pooling/config.json": {"pooling_mode": pooling}}
    )
    frame = pd.DataFrame({"note": ["dog a " * 50 + "bus " * 99, "cat", "a car"], "is_a": [0, 1, 0]})
    trainer, examples = trainer_of(read(frame), source, np.array([False, False, True]))
    with torch.no_grad():
        seen = trainer._vectors(examples.ids[:, 0], examples.lengths[:, 0]).numpy()
    exported = fetch("tiny", {"tiny": str(source)}, MemoryStore()).load()
    cosines = seen @ exported.encode(pa.array(frame.note)).T
    np.testing.assert_allclose(cosines.max(axis=0), 1, atol=1e-5)


def test_an_epoch_has_each_row_once(read, sources):
    _, examples = trainer_of(read(chases(700)), sources["tiny"], np.arange(700) >= 640)
    epochs = np.reshape([examples.batch(step) for step in range(40)], (2, 640))
    assert (np.sort(epochs) == np.arange(640)).all()
    assert (epochs[0] != epochs[1]).any()


@pytest.mark.parametrize("code", ["extra_missing", "no_weights", "too_little_memory"])
def test_a_hindrance_is_named_unless_the_method_is_auto(sources, monkeypatch, code):
    def settled(method, **params):
        params = parse_params(method, {"encoder": name, **params})
        return fine_tune.encoder_for(LocalExecutor(), params, sources, store)[0].fine_tune

    name, store = "tiny", MemoryStore()
    assert (settled("auto"), settled("vmf-eda")) == (True, False)
    if code == "extra_missing":
        monkeypatch.setattr(encoder_files, "find_spec", lambda name: None)
    elif code == "no_weights":
        name = "onnx"
    else:
        monkeypatch.setattr(LocalExecutor, "node_memory", 2**29)
    assert settled("auto") is False
    with pytest.raises(InputError) as refusal:
        settled("auto", fine_tune=True)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("changed", "cause"),
    [({"num_hidden_layers": 2}, "lacks 'encoder.layer.1"), ({"model_type": "own"}, "own")],
)
def test_weights_that_do_not_fit_their_config_are_not_pinned(tmp_path, sources, changed, cause):
    def settled(method, **params):
        params = parse_params(method, {"encoder": "tiny", **params})
        return fine_tune.encoder_for(LocalExecutor(), params, sources, store)[0].fine_tune

    shutil.copytree(tmp_path / "onnx", tmp_path / "tiny", dirs_exist_ok=True)
    file, store = tmp_path / "tiny" / "config.json", MemoryStore()
    file.write_text(json.dumps(json.loads(sound := file.read_text()) | changed))
    with pytest.raises(InputError, match=f"cannot be used.*{cause}"):
        settled("vmf-eda", fine_tune=True)
    assert settled("auto") is False
    file.write_text(sound)
    assert settled("auto") is True


def test_an_estimator_without_text_is_told_so():
    with pytest.raises(InputError, match="column of text"):
        VMFClassifier(**TUNED).fit(np.eye(6), np.arange(6) % 2)


def test_unlabelled_rows_do_not_shrink_the_holdout(read):
    info = read(chases(40)).info.model_copy(update={"rows": 10**6, "label_missing": [10**6 - 40]})
    assert make_learner(parse_params("vmf-eda", TUNED), info).holdout == 0.15


def test_with_only_the_holdout_to_judge_it_a_rare_label_is_improbable(tmp_path, read):
    frame = chases(40).assign(day=np.arange(40) // 20, is_rare=(np.arange(40) < 2).astype(int))
    run_job(tmp_path / "job", read(frame), params=TUNED, split={"time": "day"})
    assert load_model(tmp_path / "job").predict_proba(frame[["note"]][20:])[:, 1].mean() < 0.2


def test_a_multilingual_model_in_safetensors_carries_over_to_other_languages(monkeypatch):
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@main"
    monkeypatch.setenv("LABELFRONT_ENCODERS", f"many={model}")
    frame = sightings()
    notes = [f"{note}, said visitor number {row}" for row, note in enumerate(frame.note)]
    classifier = VMFClassifier(encoder="many").fit(notes, frame.is_animal)
    new = ["Wir sahen heute einen Hund", "Vimos un camión", "今天我们看到一只猫", "Un gros autobus"]
    scores = classifier.decision_function(new)
    assert min(scores[[0, 2]]) > max(scores[[1, 3]])


def test_the_encoder_learns_from_the_heavy_rows(tmp_path, read):
    """Without the weights, the labels would tell nothing."""
    frame, new = chases(800), chases(200, seed=1)
    frame["w"] = np.resize([100, 1], 800)
    frame.loc[1::2, "is_dog_first"] = 1 - frame.is_dog_first[1::2]
    run_job(tmp_path / "out", read(frame, columns={"note": "text", "w": "weight"}), params=TUNED)
    vectors = load_model(tmp_path / "out").preprocessor.maps[-1].encoder.encode(pa.array(new.note))
    assert silhouette_score(vectors, new.is_dog_first) > 0.5
