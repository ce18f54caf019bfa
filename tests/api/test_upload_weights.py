import numpy as np
import pandas as pd
import pytest

from labelfront.client import Client
from labelfront.dataset.store import LocalStore
from labelfront.dataset.stored import StoredDataset
from labelfront_runtime.errors import InputError

X = np.arange(6).reshape(3, 2) + 0.5


@pytest.mark.parametrize("data", [X, pd.DataFrame(X, columns=["a", "b"])], ids=["array", "frame"])
def test_the_client_sends_weights_with_rows_in_memory(service, data):
    with Client(service.url) as client:
        dataset = client.upload(data, [0, 1, 0], sample_weight=[2, 0, 0.5])
        with pytest.raises(InputError, match="holds its own weights"):
            client.upload("s3://bucket/rows.csv", sample_weight=[1])
    (info,) = service.home.glob(f"storage/datasets/{dataset['id']}/*/dataset.json")
    stored = StoredDataset(LocalStore(info.parent))
    assert (stored.weights().tolist(), dataset["features"]) == ([2, 0, 0.5], 2)
