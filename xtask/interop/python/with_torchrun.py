"""Trains on four ranks from a faulty S3 on loopback, kills them, and goes on with three.

Run with no argument, it starts the servers and torchrun, which runs it again as each rank.
"""

import itertools
import json
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import feedline
import numpy as np

GLOBAL, STEPS, SAVED, KILLED = 24, 60, 25, 33
# The ranks need no port, and torchrun would look for a free one on every interface.
TORCHRUN = """
import torch.distributed.elastic.rendezvous.api as rendezvous, torch.distributed.run as torchrun
rendezvous.get_free_port = lambda: 1
torchrun.main()
"""


def recipe(endpoint: str) -> feedline.Stream:
    keys = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
    web = feedline.stream("s3://data/web", storage_options=keys, where="id >= 500")
    code = feedline.stream("s3://data/code", storage_options=keys)
    text = feedline.mix({"web": web, "code": code}, {"web": 0.7, "code": 0.3})
    return text.shuffle(1, memory="2M", lanes=8).pack("tokens", 16, eos=0, method="best-fit")


def train(endpoint: str) -> None:
    import torch
    import torch.distributed as group
    from feedline.torch import BatchDataset

    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    meeting = Path(f"torchrun-group-{ranks}").absolute().as_uri()
    group.init_process_group("gloo", init_method=meeting, rank=rank, world_size=ranks)
    source, first = BatchDataset(recipe(endpoint), GLOBAL // ranks, steps=STEPS), 1
    if Path("states.json").exists():
        source.load_state_dict(json.loads(Path("states.json").read_text()))
        first = SAVED + 1
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))

    def gathered(own: Any) -> list[Any]:
        group.all_gather_object(everyones := [None] * ranks, own)
        return everyones

    for step, batch in enumerate(torch.utils.data.DataLoader(source, None), first):
        model(batch["tokens"].float()).sum().backward()
        rows, states = gathered(batch["tokens"].tolist()), gathered(source.state_dict())
        if rank == 0:
            with open(f"seen-{ranks}.jsonl", "a") as seen:
                print(json.dumps(sorted(sum(rows, []))), file=seen)
            if step == SAVED:
                Path("states.json").write_text(json.dumps(states))
        if step == KILLED and ranks == 4:
            group.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
    group.destroy_process_group()


def torchrun(ranks: int, endpoint: str) -> tuple[int, list[Any]]:
    # The launchers and the ranks meet in files, since a TCP store would listen on every interface.
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint=run-{ranks}"]
    launch = [sys.executable, "-c", TORCHRUN, f"--nproc-per-node={ranks}", *meeting]
    quiet = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "GLOO_SOCKET_IFNAME": "lo"}
    command = [*launch, "--local-addr=127.0.0.1", __file__, endpoint]
    status = subprocess.run(command, env=os.environ | quiet, check=False).returncode
    return status, list(map(json.loads, Path(f"seen-{ranks}.jsonl").read_text().splitlines()))


def shared_memory() -> set[str]:
    """Without the file that PyTorch's OpenMP leaves for each process that is killed."""
    return {name for name in os.listdir("/dev/shm") if not name.startswith("__KMP_REGISTERED_LIB_")}


def main() -> None:
    sys.path.append(str(Path(__file__).parents[3] / "crates/python/tests"))
    import boto3
    from moto.server import ThreadedMotoServer
    from store_proxy import Proxy

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys).create_bucket(Bucket="data")
    options = {"endpoint_url": endpoint, "key": "dummy", "secret": "dummy"}
    for first, name in [(0, "web/part@3.tfrecord"), (10_000, "code/part@2.parquet")]:
        ids = np.arange(first, first + 6000)
        rows = {"id": ids, "tokens": [[100 * id + at for at in range(1 + id % 20)] for id in ids]}
        feedline.write(f"s3://data/{name}", rows, storage_options=options)
    batches = recipe(endpoint).batches(GLOBAL, steps=STEPS)
    expected = [sorted(batch["tokens"].tolist()) for batch in batches]

    faults, before = itertools.cycle([None, 503, None, "cut", None, "drop"]), shared_memory()
    with Proxy(endpoint) as proxy:
        proxy.fault = lambda request: next(faults)
        status, seen = torchrun(4, proxy.url)
        assert status != 0 and seen == expected[:KILLED]
        assert shared_memory() <= before
        assert torchrun(3, proxy.url) == (0, expected[SAVED:])
    server.stop()


if __name__ == "__main__":
    train(sys.argv[1]) if sys.argv[1:] else main()
