import os
from unittest import mock

import pytest


@pytest.fixture(scope="module")
def cluster():
    """A client of two Dask processes on loopback."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        mock.patch.dict(os.environ),  # in which Dask limits the threads of all
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as processes,
        Client(processes, set_as_default=False) as client,
    ):
        yield client
