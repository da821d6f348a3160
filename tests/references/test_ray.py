"""On a real Ray cluster that stays on loopback."""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tailgate import InputError, train_references
from tailgate.runtime.parallel import parallel_map

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cluster():
    """The cluster's address. It has a GPU in name only, which is all that scheduling needs."""
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        # Without this file, Ray asks cloud metadata services where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("PYTHONPATH", str(ROOT))
        # On any system, this keeps Ray to loopback and stops it from looking up its outward address.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        patch.setattr(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)  # if it was imported earlier
        started = ray.init(
            address="local",
            num_cpus=2,
            num_gpus=1,
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=100 << 20,
            log_to_driver=False,
        )
        try:
            assert started.address_info["node_ip_address"] == "127.0.0.1"
            yield started.address_info["gcs_address"]
        finally:
            ray.shutdown()


def test_a_worker_that_is_killed_midway_costs_no_model(cluster, tmp_path):
    killed = tmp_path / "killed"

    def train(indices, seed):
        return np.random.default_rng(seed).normal(size=50) + np.isin(np.arange(50), indices)

    local = train_references(train, records=50, models=8, jobs=1)

    def dies_once(indices, seed):
        if np.array_equal(train(indices, seed), local.signal[4]) and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return train(indices, seed)

    options = {"records": 50, "models": 8, "backend": "ray", "folder": tmp_path / "saved", "depends_on": []}
    remote = train_references(dies_once, **options)
    assert int(killed.read_text()) != os.getpid()
    np.testing.assert_array_equal(remote.signal, local.signal)
    assert train_references(dies_once, **options).reused == 8


def test_each_task_gets_a_gpu_when_asked(cluster):
    def devices(_):
        return os.environ.get("CUDA_VISIBLE_DEVICES")

    assert list(parallel_map(devices, [0], backend="ray", gpus=1, jobs=1)) == ["0"]
    with pytest.raises(InputError, match="asks for 2 GPUs, but the Ray cluster has 1"):
        list(parallel_map(devices, [0], backend="ray", gpus=2))


@pytest.mark.filterwarnings("ignore:.* tasks (which|have)")
def test_results_are_lazy_and_in_order(cluster):
    results = parallel_map(lambda number: number * 2, itertools.count(), backend="ray")
    assert [next(results) for _ in range(6)] == [0, 2, 4, 6, 8, 10]
    results.close()


def test_an_error_arrives_as_it_was_raised(cluster):
    def refuse(_):
        raise InputError("no good")

    with pytest.raises(InputError, match=r"^no good$"):
        list(parallel_map(refuse, range(3), backend="ray"))


def test_scan_joins_the_cluster_at_ray_address(cluster, tmp_path):
    (tmp_path / "outputs.jsonl").write_text('{"output": "Fine."}\n{"output": "Card 4556 7375 8689 9855"}\n')
    scan = [Path(sys.executable).with_name("tailgate"), "scan", "outputs.jsonl"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": False}
    alone = subprocess.run(scan, **options)
    spread = subprocess.run([*scan, "--ray"], env=os.environ | {"RAY_ADDRESS": cluster}, **options)
    assert (spread.returncode, spread.stdout) == (1, alone.stdout)
