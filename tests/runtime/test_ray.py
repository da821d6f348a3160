"""On a real Ray cluster that stays on loopback.

Ray ends its driver outright when a check or a time limit fails, so the driver is a process of its own.
"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from joblib.externals import loky

from tailgate import InputError, train_references
from tailgate.runtime.parallel import parallel_map

ROOT = Path(__file__).parents[2]


# By default Ray gives up on a node or a worker that a busy machine holds up for some seconds.
PATIENT = {
    "RAY_agent_register_timeout_ms": "600000",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_health_check_failure_threshold": "1000",
    "RAY_memory_monitor_refresh_ms": "0",
}


def start():
    """Return the cluster's address. It has a GPU in name only, which is all that scheduling needs."""
    import ray

    assert (
        not ray._private.ray_constants.ENABLE_RAY_CLUSTER
        and Path("~/ray_bootstrap_config.yaml").expanduser().exists()
    )
    started = ray.init(
        address="local",
        num_cpus=2,
        num_gpus=1,
        resources={"TPU": 0},
        include_dashboard=False,
        object_store_memory=100 << 20,
        log_to_driver=False,
    )
    assert started.address_info["node_ip_address"] == "127.0.0.1"
    return started.address_info["gcs_address"]


@pytest.fixture(scope="module")
def driver():
    """A decorator that runs a function at once, in the process that started the cluster at `address`."""
    # Ray's sockets need a short path.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Without this file, Ray asks cloud metadata services where it runs, even with usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        # On any system, this keeps Ray to loopback and stops it from looking up its outward address.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        for name, value in PATIENT.items():
            patch.setenv(name, value)
        with loky.ProcessPoolExecutor(1) as process:

            def call(function):
                return process.submit(function).result()

            try:
                call.address = call(start)
                yield call
            finally:
                with suppress(loky.BrokenProcessPool):
                    call(lambda: sys.modules["ray"].shutdown())


def test_a_worker_that_is_killed_midway_costs_no_model(driver, tmp_path):
    @driver
    def _():
        killed = tmp_path / "killed"

        def train(indices, seed):
            return np.random.default_rng(seed).normal(size=50) + np.isin(np.arange(50), indices)

        local = train_references(train, records=50, models=8, jobs=1)

        def dies_once(indices, seed):
            if np.array_equal(train(indices, seed), local.signal[4]) and not killed.exists():
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return train(indices, seed)

        options = {
            "records": 50,
            "models": 8,
            "backend": "ray",
            "folder": tmp_path / "saved",
            "depends_on": [],
        }
        remote = train_references(dies_once, **options)
        assert int(killed.read_text()) != os.getpid()
        np.testing.assert_array_equal(remote.signal, local.signal)
        assert train_references(dies_once, **options).reused == 8


def test_each_task_gets_a_gpu_when_asked(driver):
    @driver
    def _():
        def devices(_):
            return os.environ.get("CUDA_VISIBLE_DEVICES")

        assert list(parallel_map(devices, [0], backend="ray", gpus=1, jobs=1)) == ["0"]
        with pytest.raises(InputError, match="asks for 2 GPUs, but the Ray cluster has 1"):
            list(parallel_map(devices, [0], backend="ray", gpus=2))


def test_results_are_lazy_and_in_order(driver):
    @driver
    def _():
        results = parallel_map(lambda number: number * 2, itertools.count(), backend="ray")
        assert [next(results) for _ in range(6)] == [0, 2, 4, 6, 8, 10]
        results.close()


def test_an_error_arrives_as_it_was_raised(driver):
    @driver
    def _():
        def refuse(_):
            raise InputError("no good")

        with pytest.raises(InputError, match=r"^no good$"):
            list(parallel_map(refuse, range(3), backend="ray"))


@pytest.mark.parametrize("ordered", [True, False])
def test_no_more_than_jobs_run_at_once(driver, ordered):
    @driver
    def _():
        def timed(_):
            start = time.monotonic()
            time.sleep(0.2)
            return start, time.monotonic()

        spans = sorted(parallel_map(timed, range(4), backend="ray", jobs=1, ordered=ordered))
        assert len(spans) == 4 and all(one[1] <= later[0] for one, later in itertools.pairwise(spans))


def test_scan_joins_the_cluster_at_ray_address(driver, tmp_path):
    (tmp_path / "outputs.jsonl").write_text('{"output": "Fine."}\n{"output": "Card 4556 7375 8689 9855"}\n')
    scan = [Path(sys.executable).with_name("tailgate"), "scan", "outputs.jsonl"]
    options = {
        "cwd": tmp_path,
        "capture_output": True,
        "text": True,
        "check": False,
        "start_new_session": True,
    }
    alone = subprocess.run(scan, **options)
    spread = subprocess.run([*scan, "--ray"], env=os.environ | {"RAY_ADDRESS": driver.address}, **options)
    assert (spread.returncode, spread.stdout) == (1, alone.stdout)
