"""The processes of a DDP job.

Rank 0 runs Hydra and writes every file. The other ranks follow: they are sent each job's resolved
config, train, and wait for the next. So no rank replays a sweep or makes a folder of its own.
Under torchrun, SLURM or submitit the ranks exist already. Otherwise rank 0 starts them for one job.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import count
from typing import Any

from datamodules.errors import InputError

# Each launcher's names for the number of ranks, this one's rank, and its rank on its node.
_LAUNCHERS = (
    ("WORLD_SIZE", "RANK", "LOCAL_RANK"),
    ("SUBMITIT_LOCAL_NTASKS", "SUBMITIT_LOCAL_GLOBALRANK", "SUBMITIT_LOCAL_LOCALID"),
    ("SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID"),
)
_STORE_FILE = "MALFIT_RANK_STORE"
_START_UP, _BETWEEN_JOBS = timedelta(minutes=5), timedelta(days=7)
_job_numbers = count()


@dataclass(frozen=True)
class RankInfo:
    """Where this process stands among the ranks."""

    count: int = 1
    rank: int = 0
    local_rank: int = 0


def launched_rank() -> RankInfo:
    """The rank that a launcher gave this process, or that of a lone one."""
    if os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive") and "RANK" not in os.environ:
        return RankInfo()  # A shell in an allocation is one process, whatever the task count.
    for names in _LAUNCHERS:
        if all(name in os.environ for name in names):
            return RankInfo(*(int(os.environ[name]) for name in names))
    return RankInfo()


def check_rank_count(devices: int, nodes: int) -> None:
    """Refuse what would hang: a launcher's task count that differs from the devices asked for."""
    launched = launched_rank().count
    if launched > 1 and launched != devices * nodes:
        raise InputError(
            f"The launcher started {launched} tasks, but trainer.devices={devices} on trainer.num_nodes={nodes} "
            f"needs {devices * nodes}. Start one task for each device, with trainer=ddp."
        )
    if launched == 1 and nodes > 1:
        raise InputError(f"trainer.num_nodes={nodes} needs torchrun or SLURM to start a task for each device.")


@contextmanager
def leading() -> Iterator[None]:
    """Rank 0's whole stay. When it ends, for any reason, launched ranks are told to stop waiting."""
    store = _launchers_store() if launched_rank().count > 1 else None
    try:
        yield
    finally:
        if store is not None:
            store.set(f"job{next(_job_numbers)}", "null")
            _all_ready(store, launched_rank().count, seconds=10)  # The store ends with this process.


@contextmanager
def lead_job(message: dict[str, Any], ranks: int, on_cpu: bool) -> Iterator[RankInfo]:
    """On rank 0: send `message` to the other ranks, and share a process group with them for the block."""
    with ExitStack() as stack:
        if launched_rank().count > 1:
            store, key = _launchers_store(), f"job{next(_job_numbers)}"
            if not _all_ready(store, ranks, _START_UP.total_seconds()):
                raise InputError(f"Not all of the {ranks} tasks have started. In a batch script, begin with srun.")
        else:
            store, key = stack.enter_context(_own_ranks(ranks)), "job0"
            store.set("job1", "null")
        store.set(key, json.dumps({"message": message, "on_cpu": on_cpu}))
        with _process_group(store, key, RankInfo(ranks), on_cpu):
            yield RankInfo(ranks)


def follow(train: Callable[[dict[str, Any], RankInfo], None]) -> None:
    """On any other rank: call `train` with each message from rank 0, until there is none."""
    from torch import distributed

    rank_info = launched_rank()
    store = distributed.FileStore(os.environ[_STORE_FILE]) if _STORE_FILE in os.environ else _launchers_store()
    store.set(f"ready{rank_info.rank}", "")
    for key in (f"job{number}" for number in count()):
        try:
            store.wait([key], _START_UP if _STORE_FILE in os.environ else _BETWEEN_JOBS)
            job = json.loads(store.get(key))
        except distributed.DistNetworkError:  # Rank 0 held the store, and has left.
            return
        if job is None:
            return
        try:
            with _process_group(store, key, rank_info, job["on_cpu"]):
                train(job["message"], rank_info)
        except Exception:  # Rank 0 fails too and records it. Exiting would end the sweep's other jobs.
            traceback.print_exc()


@cache
def _launchers_store() -> Any:
    from pytorch_lightning.plugins.environments import SLURMEnvironment
    from torch import distributed

    variables, rank_info = os.environ, launched_rank()
    nodes, job_id = (
        variables.get("SLURM_NODELIST", "127.0.0.1"),
        variables.get("SLURM_JOB_ID", variables.get("SUBMITIT_LOCAL_JOB_ID", 0)),
    )
    host = variables.get("MASTER_ADDR") or SLURMEnvironment.resolve_root_node_address(nodes)
    port = int(variables.get("MASTER_PORT") or 15000 + int(job_id) % 10000)
    serves = rank_info.rank == 0 and variables.get("TORCHELASTIC_USE_AGENT_STORE") != "True"
    # Rank 0 does not wait here: it has yet to check that the number of tasks is right.
    store = distributed.TCPStore(host, port, is_master=serves, timeout=_START_UP, wait_for_workers=False)
    return distributed.PrefixStore(f"malfit{variables.get('TORCHELASTIC_RESTART_COUNT', '')}", store)


def _all_ready(store: Any, ranks: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (ready := store.check([f"ready{rank}" for rank in range(1, ranks)])) and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(ready)


@contextmanager
def _process_group(store: Any, key: str, rank_info: RankInfo, on_cpu: bool) -> Iterator[None]:
    from torch import distributed

    own = distributed.PrefixStore(f"{key}-group", store)
    distributed.init_process_group(
        "gloo" if on_cpu else "nccl", store=own, rank=rank_info.rank, world_size=rank_info.count
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def _own_ranks(ranks: int) -> Iterator[Any]:
    """Start ranks 1 and up on this machine, with equal shares of its threads. They meet through a private file."""
    import torch

    threads = torch.get_num_threads()
    if platform.system() == "Linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # Nothing listens on the network.
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        store, share = torch.distributed.FileStore(f"{scratch}/store"), max(1, threads // ranks)
        shared = {_STORE_FILE: f"{scratch}/store", "WORLD_SIZE": str(ranks), "OMP_NUM_THREADS": str(share)}
        shared["PYTHONPATH"] = os.pathsep.join(sys.path)  # A user's own method is found as it is here.
        processes = []
        for rank in range(1, ranks):
            environment = os.environ | shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
            # In a session of their own, Ctrl-C reaches rank 0 alone, which stops them in good order.
            command = [sys.executable, "-P", "-m", "train"]
            processes.append(stack.enter_context(subprocess.Popen(command, env=environment, start_new_session=True)))
            stack.callback(processes[-1].kill)
        while not _all_ready(store, ranks, seconds=1):
            if any(process.poll() is not None for process in processes):
                raise RuntimeError("A DDP process ended while starting. Its error is above.")
        torch.set_num_threads(share)
        stack.callback(torch.set_num_threads, threads)
        yield store
