import os

import pytest


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback, which come back when they are killed."""
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1"}
    # By default a cluster gives up a worker that happens to be down again 15 s after it was lost.
    patience = {"deploy.lost-worker-timeout": "1h", "scheduler.allowed-failures": 1}
    with (
        pytest.importorskip("dask").config.set(
            {f"distributed.{key}": own for key, own in patience.items()}
        ),
        distributed.LocalCluster(**settings, dashboard_address="127.0.0.1:0") as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(params=["threads", "cluster"])
def scheduler(request):
    """Runs a test with no client, and with a current one."""
    return request.getfixturevalue("client") if request.param == "cluster" else None


@pytest.fixture
def kill_once(tmp_path):
    """A function that kills the first process to call it, as a lost machine would."""
    mark = tmp_path / "killed"

    def kill():
        try:
            mark.touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), 9)

    yield kill
    assert mark.exists()
