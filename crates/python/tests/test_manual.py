"""The code in the documentation runs, and all that is public has some."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import feedline
import pytest

PACKAGE = Path(__file__).parents[1]
pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore::feedline.Note")]


@pytest.mark.parametrize("page", ["../../docs/python.md", "../../docs/stream.md", "README.md"])
def test_the_code_blocks_run(page, bucket, vectors):
    """Blocks that import PyTorch are run by `cargo xtask interop` instead."""
    shutil.copytree(vectors("variant-merge") / "gvcf" / "splits", ".", dirs_exist_ok=True)
    blocks = re.findall(r"```python\n(.*?)```", (PACKAGE / page).read_text(), re.DOTALL)
    assert blocks
    names = {}
    for block in blocks:
        if "torch" not in block:
            block = block.replace("http://localhost:9000", bucket.endpoint)
            exec(compile(block.replace("s3://bucket", bucket.url), page, "exec"), names)


def test_the_packages_example_runs():
    assert doctest.testmod(feedline) == (0, 3)


@pytest.mark.parametrize("name", ["recordio", "sagemaker", "tfrecord", "variants", None])
def test_all_that_is_public_is_documented(name):
    module = getattr(feedline, name) if name else feedline
    for item in (getattr(module, each) for each in module.__all__):
        members = vars(item).items() if inspect.isclass(item) else ()
        public = [
            m for n, m in members if n[0] != "_" and inspect.isfunction(getattr(m, "fget", m))
        ]
        assert all(each.__doc__ for each in [item, *public]), item
