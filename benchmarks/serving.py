"""The CPU time of one row over HTTP, beside bare FastAPI around a scikit-learn model."""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
import psutil

from benchmarks.common import parser, print_table, run_job
from benchmarks.predicting import fit_peer, load
from labelfront.client import Client
from labelfront_api.local import local_service
from tests.cluster.postgres import postgres
from tests.services import eventually, free_port

SETS = ("text/nlupp-banking", "tables/telco-churn", "tables/steel-plates")
TOKEN = "a-token-for-this-benchmark"
PEER = """
import pickle, sys
import pandas, uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app, model = FastAPI(), pickle.load(open(sys.argv[1], "rb"))

class Rows(BaseModel):
    rows: list[dict]

@app.post("/predict")
def predict(body: Rows):
    is_text = "text" in body.rows[0]
    rows = [row["text"] for row in body.rows] if is_text else pandas.DataFrame(body.rows)
    return {"scores": model.decision_function(rows).tolist()}

uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")
"""


def train(home: Path, sets: Sequence[str], database_url: str = "") -> None:
    """Each set's default model gets the set's name, and the peer's is pickled beside it."""
    with (
        local_service(home, 1, settings={"database_url": database_url}) as url,
        Client(url) as client,
    ):
        for name in sets:
            X, Y, _ = load(name)
            pd.concat([X, Y], axis=1).to_csv(file := home / "rows.csv", index=False)
            dataset = client.upload(file, labels=list(pd.DataFrame(Y)))
            job = run_job(client, dataset=dataset["id"])
            path = f"{url}/v1/models/{Path(name).name}"
            httpx.put(path, json={"job": job["id"]}, trust_env=False).raise_for_status()
            (home / Path(name).name).write_bytes(pickle.dumps(fit_peer(X, Y)))


@contextmanager
def server(*arguments: object) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    """A Python process whose last argument is its port."""
    port = free_port()
    command = [sys.executable, *map(str, arguments), str(port)]
    environment = os.environ | {"LABELFRONT_TOKEN": TOKEN}
    process = psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
        ) as http:
            eventually(lambda: http.get("/healthz"))
            yield process, http
    finally:
        process.terminate()
        process.wait()


def cost(process: psutil.Process, http: httpx.Client, path: str, rows: Sequence[Any]) -> Any:
    """CPU milliseconds a request: of the process itself, and of all that it has started."""
    http.post(path, json={"rows": rows[:1]}).raise_for_status()
    family = [process, *process.children(recursive=True)]
    before = np.array([sum(each.cpu_times()[:2]) for each in family])
    for row in rows:
        http.post(path, json={"rows": [row]}).raise_for_status()
    spent = (np.array([sum(each.cpu_times()[:2]) for each in family]) - before) * 1e3 / len(rows)
    return spent[0], spent[1:].sum()


def measure(home: Path, sets: Sequence[str], rounds: int) -> Iterator[list[str]]:
    with server("-m", "labelfront_api.cli", "api", "--home", home, "--port") as ours:
        for name in sets:
            test, short = load(name)[2], Path(name).name
            rows = test.astype(object).where(test.notna(), None).to_dict("records")
            with server("-c", PEER, home / short) as peer:
                # The two take turns, so that both meet the same load on the machine.
                turns = [
                    (
                        *cost(*ours, f"/v1/models/{short}/predict", rows),
                        cost(*peer, "/predict", rows)[0],
                    )
                    for _ in range(rounds)
                ]
            api, child, other = np.mean(turns, axis=0)
            yield [short, *(f"{each:.2f}" for each in (api, child, other, (api + child) / other))]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--postgres", action="store_true", help="in place of SQLite")
    given = options.parse_args()
    warnings.simplefilter("ignore")
    sets, rounds = (SETS[:1], 3) if given.quick else (SETS, 5)
    header = ["set", "API", "its child", "FastAPI", "ratio"]
    with (
        tempfile.TemporaryDirectory() as home,
        postgres() if given.postgres else nullcontext("") as url,
    ):
        os.environ["LABELFRONT_DATABASE_URL"] = url
        train(Path(home), sets, url)
        print_table("CPU milliseconds a request", header, measure(Path(home), sets, rounds))


if __name__ == "__main__":
    main()
