"""Whole jobs in one process, with a real learner or with predictors that a test makes up."""

from labelfront import training
from labelfront.learners.base import LocalCrew
from labelfront.learners.choose import make_learner
from labelfront.results import Run, write_artifacts
from labelfront.spec import JobSpec


def run_job(out, dataset, test=None, learner=None, **spec):
    """Train and write the artifacts to `out`. Returns the run, its results and its outcome."""
    spec = JobSpec(dataset="ds", **spec)
    learner = learner or make_learner(spec.params)
    names = training.check_spec(dataset.info, spec)
    preparation, data = training.in_memory(dataset, learner, split=spec.split, seed=spec.seed)
    labels = map(preparation.label, names)
    trained = (training.train_label(learner, data, label, LocalCrew(data)) for label in labels)
    results = [training.LabelResult.from_bytes(result.to_bytes()) for result in trained]
    run = Run("job", spec, learner.version, dataset, "0" * 64, test, preparation)
    out.mkdir(exist_ok=True)
    return run, results, write_artifacts(out, run, results)
