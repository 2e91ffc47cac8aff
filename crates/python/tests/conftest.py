"""Fixtures for all tests."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest


@dataclass
class Bucket:
    """An empty bucket on a server that the tests started."""

    url: str
    endpoint: str
    options: dict[str, Any]
    fs: Any

    def keys(self):
        """The names of all objects, hidden ones included."""
        self.fs.invalidate_cache()
        name = self.url.removeprefix("s3://")
        return sorted(key.removeprefix(f"{name}/") for key in self.fs.find(name))


@pytest.fixture(scope="session", autouse=True)
def _no_real_cloud():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        # What a test leaves unset leads to a closed port, and never to the developer's own account.
        closed = "127.0.0.1:9"
        for name in [name for name in os.environ if name.startswith(("AWS_ENDPOINT", "AZURE_"))]:
            patch.delenv(name)
        for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_REGION"):
            patch.delenv(name, raising=False)
        for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT"):
            patch.setenv(name, f"http://{closed}")
        for name in ("STORAGE_EMULATOR_HOST", "GCE_METADATA_HOST", "GCE_METADATA_IP"):
            patch.setenv(name, closed)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def s3_endpoint(_no_real_cloud):
    """The address of an S3-compatible server on loopback."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_endpoint):
    import s3fs

    options = {"endpoint_url": s3_endpoint, "key": "dummy", "secret": "dummy"}
    fs, name = s3fs.S3FileSystem(**options), f"test-{uuid.uuid4().hex}"
    fs.mkdir(name)
    return Bucket(f"s3://{name}", s3_endpoint, options, fs)


@pytest.fixture
def proxy(s3_endpoint, monkeypatch):
    """A proxy for the S3 server, which URLs with no options go through."""
    from store_proxy import Proxy

    with Proxy(s3_endpoint) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def vectors():
    """Gives the folder of the files that the originals wrote, for a crate."""
    return lambda crate: Path(__file__).parents[2] / crate / "tests" / "vectors"
