"""Streams under PyTorch, torchdata, Lightning and Accelerate."""

import itertools
import os
import unittest
from collections.abc import Iterable
from typing import Any

import accelerate.utils
import feedline
import lightning
import numpy as np
import torch
import torch.multiprocessing
from accelerate import Accelerator
from feedline.torch import BatchDataset, Lists, Masked
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader
from with_torch import join_group

FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}
LOADERS = [{}, FORKED, FORKED | {"persistent_workers": True}]
CHECK = unittest.TestCase()


def shuffled() -> feedline.Stream:
    return feedline.stream("rows.tfrecord").shuffle(3, memory="64K", lanes=4)


def ids(batches: Iterable[Any]) -> list[list[int]]:
    return [batch["id"].tolist() for batch in batches]


def epochs(count: int, size: int = 64, **options: Any) -> list[list[list[int]]]:
    return [ids(shuffled().batches(size, first_epoch=at, **options)) for at in range(count)]


def columns_are_tensors() -> None:
    table = {"n": np.ma.masked_equal([1, 0], 0), "l": [[[1], [2, 3]], None], "s": ["a", "b"]}
    for workers in (0, 1):
        (batch,) = DataLoader(BatchDataset(feedline.stream(table), 2), None, num_workers=workers)
        assert isinstance(batch["n"], Masked) and batch["n"].nulls.tolist() == [False, True]
        assert isinstance(batch["l"], Lists) and batch["l"].nulls.tolist() == [False, True]
        assert batch["l"].values.offsets.tolist() == [0, 1, 3] and list(batch["s"]) == ["a", "b"]
    nested = feedline.stream({"s": [{"x": 1}, {"x": 2}], "l": [[[1], None], []]})
    (batch,) = BatchDataset(nested, 2)
    assert batch["s"]["x"].tolist() == [1, 2] and batch["l"].values.nulls.tolist() == [False, True]


def workers_change_nothing() -> None:
    expected = epochs(3)
    for options in [*LOADERS, {"num_workers": 1, "multiprocessing_context": "spawn"}]:
        before = BatchDataset(shuffled(), 64)
        before.set_epoch(1)
        found = ids(itertools.islice(DataLoader(before, None), 5))
        after = BatchDataset(shuffled(), 64)
        after.load_state_dict(before.state_dict())
        loader = DataLoader(after, None, **options)
        assert [found + ids(loader), ids(loader)] == expected[1:], options
        if options:
            with CHECK.assertRaisesRegex(feedline.UsageError, "runs ahead"):
                after.state_dict()


def passes_of_steps_have_their_own_orders() -> None:
    before, after = (BatchDataset(shuffled(), 64, steps=40) for _ in range(2))
    first, second = ids(before), ids(itertools.islice(before, 5))
    after.load_state_dict(before.state_dict())
    assert after.epoch == 1
    second += ids(after)
    assert len(second) == 40 and not any(batch in first for batch in second)


def a_stateful_loader_resumes() -> None:
    expected = epochs(3)
    for options, taken in itertools.product(LOADERS, (0, 5, 16, 17)):
        before, after = (
            StatefulDataLoader(BatchDataset(shuffled(), 64), None, **options) for _ in range(2)
        )
        assert ids(before) == expected[0]
        found = ids(itertools.islice(iter(before), taken))
        torch.save(before.state_dict(), "state.pt")
        after.load_state_dict(torch.load("state.pt"))
        # A loader that has reported its end goes on with the next epoch.
        found += ids(after) if taken <= 16 else []
        assert [found, ids(after)] == expected[1:], (options, taken)


class Recorder(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen: list[list[int]] = []

    def training_step(self, batch: dict) -> torch.Tensor:
        self.seen += ids([batch])
        return self.weight.sum()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1)


def lightning_resumes() -> None:
    def fit(workers: int, steps: int | None, resume: str | None, **options: Any) -> list[list[int]]:
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(
            accelerator="cpu", max_epochs=1 if steps else 3, **quiet, **options
        )
        loader = StatefulDataLoader(
            BatchDataset(shuffled(), 64, steps=steps), None, num_workers=workers
        )
        trainer.fit(recorder := Recorder(), loader, ckpt_path=resume)
        return recorder.seen

    for workers, steps in itertools.product((0, 2), (None, 40)):
        folder = f"streams-{workers}-{steps}"
        whole = ids(shuffled().batches(64, steps=steps) if steps else shuffled().batches(64, 3))
        saves = ModelCheckpoint(folder, "{step}", save_top_k=-1, every_n_train_steps=1)
        assert fit(workers, steps, None, callbacks=saves) == whole, (workers, steps)
        for step in (15, 21):
            found = fit(workers, steps, f"{folder}/step={step}.ckpt", enable_checkpointing=False)
            assert found == whole[step:], (workers, steps, step, len(found))


def accelerate_on_one_rank(rank: int) -> None:
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", OMP_NUM_THREADS="1")
    join_group("streams-group", rank)
    accelerator = Accelerator(cpu=True)
    accelerator.dataloader_config.use_stateful_dataloader = True

    def prepared() -> DataLoader:
        return accelerator.prepare(DataLoader(BatchDataset(shuffled(), 32, last_batch="pad"), None))

    before, after = prepared(), prepared()
    found = ids(before) + ids(itertools.islice(before, 5))
    after.load_state_dict(accelerate.utils.broadcast_object_list([before.state_dict()])[0])
    whole = sum(epochs(3, last_batch="pad"), [])
    assert found + ids(after) + ids(after) == [rows[32 * rank :][:32] for rows in whole]

    own = ids(DataLoader(BatchDataset(shuffled(), 32), None))
    assert own == ids(shuffled().batches(32, rank=rank, world_size=2))
    same = ids(DataLoader(BatchDataset(shuffled(), 64, rank=0, world_size=1), None))
    assert same == epochs(1)[0]
    torch.distributed.destroy_process_group()


def main() -> None:
    feedline.write("rows.tfrecord", {"id": np.arange(1003)})
    columns_are_tensors()
    workers_change_nothing()
    passes_of_steps_have_their_own_orders()
    a_stateful_loader_resumes()
    lightning_resumes()
    torch.multiprocessing.spawn(accelerate_on_one_rank, nprocs=2)


if __name__ == "__main__":
    main()
