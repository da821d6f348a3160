"""Two real processes, which find each other through a file and talk over the loopback interface."""

import json
import os
import subprocess
import sys
from pathlib import Path


def train_in_one_process(folder):
    import torch
    from lightning.pytorch.plugins.environments import TorchElasticEnvironment

    from tailgate.callbacks.lightning import RiskCallback
    from tailgate.callbacks.monitor import RiskMonitor
    from tests.callbacks import test_transformers, training

    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/meet", rank=rank, world_size=2)
    wrapped = torch.nn.parallel.DistributedDataParallel(training.network())
    if rank == 0:
        RiskMonitor(members=training.TRAIN, non_members=training.TEST).update(wrapped)
    callback = RiskCallback(keep_best=True, **training.BUDGET)
    training.fit([callback], strategy="ddp", devices=2, plugins=[TorchElasticEnvironment()], epochs=60)
    trainer = test_transformers.trainer_of(folder, num_train_epochs=30, ddp_backend="gloo")
    monitors = callback.monitor, test_transformers.watch(trainer, max_tpr=0.3, fpr=0.1)
    found = [[(risk.members, risk.tpr) for risk in monitor.history] for monitor in monitors]
    Path(folder, f"{rank}.json").write_text(json.dumps([*found, trainer.args.world_size]))
    torch.distributed.barrier()
    os._exit(0)  # gloo's threads can abort an interpreter that shuts down on a busy machine


def test_all_processes_see_every_record_and_stop_together(tmp_path):
    program = f"from tests.callbacks.test_distributed import *; train_in_one_process({str(tmp_path)!r})"
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2],
            env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank, "GROUP_RANK": "0"},
        )
        for rank in "01"
    ]
    try:
        assert [process.wait(timeout=240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in "01")
    assert first == second
    lightning, transformers, world_size = first
    assert world_size == 2
    assert lightning[-1][0] == 500 and lightning[-1][1] > 0.3 and len(lightning) < 60
    assert transformers[-1][0] == 100 and transformers[-1][1] > 0.3 and len(transformers) < 30
