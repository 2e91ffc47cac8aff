"""`with_torch.py MANUAL`: PyTorch's loaders, workers and ranks on feedline's datasets."""

import itertools
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import feedline
import numpy as np
import torch
import torch.distributed
import torch.multiprocessing
from feedline.torch import BatchDataset
from torch.utils.data import DataLoader

ROWS = 1003
FEATURES = np.random.default_rng(0).normal(size=(ROWS, 3)).astype("f4")
SLOPES = np.array([2, -1, 0.5], "f4")


def ids(batches: Iterable[dict]) -> list[list[int]]:
    found = []
    for batch in batches:
        found.append(batch["row_ids"].tolist())
        assert np.array_equal(batch["features"], FEATURES[found[-1]])
    return found


def workers_change_nothing(dataset: feedline.Dataset) -> None:
    expected = [ids(dataset.batches(64, seed=5, first_epoch=epoch)) for epoch in (0, 1)]
    assert expected[0] != expected[1]
    for workers, start in [(0, None), (3, "fork"), (2, "spawn")]:
        source = BatchDataset(dataset, 64, seed=5)
        options = {"multiprocessing_context": start, "persistent_workers": workers > 0}
        loader = DataLoader(source, batch_size=None, num_workers=workers, **options)
        for epoch in (0, 1):
            source.set_epoch(epoch)
            assert len(loader) == 16 and ids(loader) == expected[epoch], (workers, start, epoch)


def resumes_with_other_workers(dataset: feedline.Dataset) -> None:
    whole = ids(dataset.batches(64, first_epoch=1, epochs=2))
    for consumed in (5, 15, 16):
        before, after = BatchDataset(dataset, 64), BatchDataset(dataset, 64)
        before.set_epoch(1)
        found = ids(itertools.islice(DataLoader(before, None, num_workers=2), consumed))
        torch.save(before.state_dict(consumed), "state.pt")
        after.load_state_dict(torch.load("state.pt"))
        for epoch in range(after.epoch, 3):
            after.set_epoch(epoch)
            found += ids(DataLoader(after, None, num_workers=3))
        assert found == whole, consumed


def train_on_one_rank(rank: int) -> None:
    group = Path("group").absolute().as_uri()
    torch.distributed.init_process_group("gloo", init_method=group, rank=rank, world_size=2)
    source = BatchDataset(feedline.Dataset("train.pbr", cache="cache"), 16)
    loader = DataLoader(source, None, num_workers=2, multiprocessing_context="fork")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer, seen = torch.optim.SGD(model.parameters(), lr=0.2), []
    for batch in loader:
        optimizer.zero_grad()
        (model(batch["features"])[:, 0] - batch["labels"]).square().mean().backward()
        optimizer.step()
        seen += batch["row_ids"].tolist()
    everyones = [None, None]
    torch.distributed.all_gather_object(everyones, seen)
    assert sorted(everyones[0] + everyones[1]) == list(range(ROWS))
    assert np.allclose(model.module.weight.detach()[0], SLOPES, atol=0.01)
    torch.distributed.destroy_process_group()


def a_reader_is_a_map_style_dataset() -> None:
    loader = DataLoader(feedline.Reader("train.pbr"), 100, num_workers=2)
    assert np.array_equal(torch.cat([batch["features"] for batch in loader]), FEATURES)


def sparse_features_are_sparse_tensors() -> None:
    Path("sparse.libsvm").write_text("1 1:0.5 3:2\n0 2:1\n")
    source = BatchDataset(feedline.Dataset("sparse.libsvm", index_base=1), 2, shuffle=False)
    (batch,) = DataLoader(source, None, num_workers=1)
    assert batch["features"].to_dense().tolist() == [[0.5, 0, 2], [0, 1, 0]]


def main() -> None:
    feedline.write("train.pbr", {"features": FEATURES, "label": FEATURES @ SLOPES})
    dataset = feedline.Dataset("train.pbr")
    workers_change_nothing(dataset)
    resumes_with_other_workers(dataset)
    a_reader_is_a_map_style_dataset()
    sparse_features_are_sparse_tensors()
    torch.multiprocessing.spawn(train_on_one_rank, nprocs=2)
    blocks = re.findall(r"```python\n(.*?)```", Path(sys.argv[1]).read_text(), re.DOTALL)
    (block,) = (block for block in blocks if "torch" in block)
    exec(block, {})


if __name__ == "__main__":
    main()
