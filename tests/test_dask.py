import sys

import joblib
import numpy as np
from dask.distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

import nn

# The scheduler and its workers serve HTTP on every interface unless they are given an address.
LOOPBACK = {
    "n_workers": 1,
    "threads_per_worker": 2,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


def test_a_search_on_worker_processes_matches_one_in_this_process(tmp_path):
    iris = nn.datasets.load_iris()
    grid = {"seed": [0, 1], "lr": [0.003, 0.03]}

    def scores(**options):
        search = GridSearchCV(nn.Classifier(restarts=1), grid, scoring="neg_log_loss", **options)
        return search.fit(iris.X, iris.y).cv_results_["mean_test_score"]

    with LocalCluster(local_directory=tmp_path, **LOOPBACK) as cluster, Client(cluster) as client:
        with joblib.parallel_backend("dask"):
            remote = scores(n_jobs=-1, error_score="raise")
        assert all(client.run(lambda: "nn.classifier" in sys.modules).values())
        returned = client.submit(nn.Classifier(seed=0).fit, iris.X, iris.y).result()
    np.testing.assert_array_equal(remote, scores())
    here = nn.Classifier(seed=0).fit(iris.X, iris.y)
    np.testing.assert_array_equal(returned.predict_proba(iris.X), here.predict_proba(iris.X))
