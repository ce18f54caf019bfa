"""AutoGluon's default preset, for each label. `peers_views` runs this file in the data's folder."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

X, X_TEST, Y = map(pd.read_parquet, ("X", "X_test", "Y"))


def predict(label: str) -> np.ndarray:
    """Its threshold has the best F1 on the rows that it holds out."""
    if Y[label].sum() < 3:
        return np.zeros(len(X_TEST), bool)
    predictor = TabularPredictor(label, "binary", "f1", path=label, verbosity=0)
    predictor.fit(
        X.join(Y[label]),
        presets="medium",
        num_cpus=1,
        calibrate_decision_threshold=True,
    )
    return predictor.predict(X_TEST).to_numpy(bool)


np.save("predicted.npy", np.column_stack([predict(label) for label in Y]))
