import numpy as np
import pandas as pd
import pytest

from tests.api.test_thresholds import LINEAR, predicted, wish
from tests.services import ok


def test_weights_shape_a_job_and_the_thresholds_that_are_moved_after_its_data_is_gone(service):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, 3000)
    y = (rng.logistic(size=3000) < x).astype(int)
    frame = pd.DataFrame({"x": x, "w": np.where(y, 1, np.e**2) * (np.arange(3000) >= 10), "y0": y})
    options = {"columns": {"w": "weight"}}
    dataset = service.dataset(frame.to_csv(index=False).encode(), options=options)
    refusal = service.http.post("/v1/jobs", json={"dataset": dataset, "method": "mo-svm"})
    assert (refusal.status_code, refusal.json()["code"]) == (422, "weights_unsupported")

    job = service.train(dataset, params=LINEAR, fitness_shards=2)
    assert "zero_weights" in [each["code"] for each in job["warnings"]]
    assert service.http.delete(f"/v1/datasets/{dataset}").is_success
    moved = ok(wish(service, job, y0={"metric": "accuracy"}))
    grid = pd.DataFrame({"x": np.linspace(-4, 4, 81)})
    said, chances = predicted(service, moved, grid.to_csv(index=False).encode())
    # Negatives that count e² times move the even odds from 0 to 2.
    assert grid.x[said.y0].min() == pytest.approx(2, abs=0.4)
    assert grid.x[chances.y0 > 0.5].min() == pytest.approx(2, abs=0.4)
