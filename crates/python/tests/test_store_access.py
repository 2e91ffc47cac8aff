"""Credentials, against stand-ins on loopback for the services that give them; and web servers."""

import datetime
import functools
import http.server
import json
import multiprocessing
import os
import re
import threading
import urllib.parse

import feedline
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::feedline.Note")
ROWS = np.arange(300_000, dtype="f4").reshape(-1, 100)


@pytest.fixture
def serve():
    """Starts a server whose answers a function gives, as a status, headers and a body."""
    servers = []

    def start(answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def respond(self):
                self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
                status, headers, body = answer(self)
                self.send_response_only(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    if value is not None:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            do_GET = do_HEAD = do_PUT = do_POST = respond

        servers.append(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        servers[-1].handle_error = lambda *_: None
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def signer_of(headers):
    found = re.search(r"Credential=([^/]*)/", headers.get("authorization", ""))
    return found and found[1]


class Cloud:
    """The metadata service, a container's agent and STS. Each key's id says who gave it."""

    def __init__(self):
        self.asked, self.life = [], datetime.timedelta(hours=1)

    def __call__(self, request):
        self.asked.append(request.path)
        end = (datetime.datetime.now(datetime.timezone.utc) + self.life).isoformat()
        keys = {"SecretAccessKey": "secret", "Expiration": end}
        if request.path == "/latest/api/token":
            return 200, {}, b"session"
        if request.path.startswith("/latest/"):
            if request.headers["x-aws-ec2-metadata-token"] != "session":
                return 401, {}, b""
            keys |= {"AccessKeyId": "instance", "Token": "token"}
            return 200, {}, b"role" if request.path.endswith("/") else json.dumps(keys).encode()
        if request.path == "/container":
            keys |= {
                "AccessKeyId": f"container.{request.headers['authorization']}",
                "Token": "token",
            }
            return 200, {}, json.dumps(keys).encode()
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        proof, action = form.get("WebIdentityToken") or signer_of(request.headers), form["Action"]
        keys |= {"AccessKeyId": f"{form['RoleArn']}.by.{proof}", "SessionToken": "token"}
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        return 200, {}, f"<{action}Response>{result}</{action}Response>".encode()


CONFIG = """
[profile keys]
region = eu-west-1
s3 =
  aws_access_key_id = nested
[profile role]
role_arn = first
source_profile = keys
[profile chained]  # A comment
role_arn=second
source_profile=role
[profile machine]
role_arn = third
credential_source = Ec2InstanceMetadata
[profile process]
credential_process = echo '{"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "secret"}'
[profile circle]
role_arn = a
source_profile = circle
"""


@pytest.fixture
def cloud(serve, proxy, bucket, here, monkeypatch):
    """A machine with no keys, whose every service for credentials is a stand-in."""
    cloud = Cloud()
    cloud.url = serve(cloud)
    bucket.fs.pipe(f"{bucket.url}/x.csv", b"x\n1\n", ACL="public-read")
    (here / "config").write_text(CONFIG)
    (here / "credentials").write_text(
        "[keys]\naws_access_key_id = file\naws_secret_access_key = s\n"
    )
    (here / "token").write_text("identity\n")
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", cloud.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", cloud.url)
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    for name in [name for name in os.environ if name.startswith(("AWS_CONTAINER", "AWS_WEB"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.delenv(name)
    return cloud


KEYS = {"AWS_ACCESS_KEY_ID": "environment", "AWS_SECRET_ACCESS_KEY": "secret"}
CONTAINER = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": "{}/container"}


@pytest.mark.parametrize(
    ("signer", "variables", "options"),
    [
        ("instance", {}, {}),
        ("environment", KEYS | {"AWS_PROFILE": "keys"}, {}),
        ("given", KEYS, {"key": "given", "secret": "secret"}),
        (
            "boto",
            {},
            {"client_kwargs": {"aws_access_key_id": "boto", "aws_secret_access_key": "s"}},
        ),
        ("file", KEYS, {"profile": "keys"}),
        ("second.by.first.by.file", {"AWS_PROFILE": "chained"}, {}),
        ("third.by.instance", {"AWS_PROFILE": "machine"}, {}),
        ("process", {"AWS_PROFILE": "process"}, {}),
        ("pod.by.identity", {"AWS_ROLE_ARN": "pod", "AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, {}),
        ("container.identity", CONTAINER | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token"}, {}),
        (None, {"AWS_NO_SIGN_REQUEST": "YES"}, {}),
        (None, KEYS, {"anon": True}),
    ],
)
def test_who_signs(signer, variables, options, cloud, proxy, bucket, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(cloud.url))
    assert feedline.count(f"{bucket.url}/x.csv", storage_options=options) == 1
    assert {signer_of(request.headers) for request in proxy.requests} == {signer}
    assert cloud.asked.count("/latest/api/token") == ("instance" in str(signer))


def test_the_metadata_service_can_be_disabled(cloud, proxy, bucket, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "True")
    with pytest.raises(feedline.IoError, match="no credentials for AWS"):
        feedline.count(f"{bucket.url}/x.csv")
    assert not cloud.asked and not proxy.requests


def test_keys_are_renewed_before_they_expire(cloud, bucket):
    cloud.life = datetime.timedelta()
    feedline.count(f"{bucket.url}/x.csv")
    cloud.life, before = datetime.timedelta(hours=1), len(cloud.asked)
    for _ in range(2):
        feedline.count(f"{bucket.url}/x.csv")
    assert len(cloud.asked) == before + 3


@pytest.mark.parametrize(("profile", "fault"), [("kyes", '"keys"'), ("circle", "no credentials")])
def test_a_profile_that_cannot_be_used(profile, fault, cloud, bucket):
    with pytest.raises(feedline.UsageError, match=fault):
        feedline.count(f"{bucket.url}/x.csv", storage_options={"profile": profile})


def test_a_bucket_in_another_region_and_no_secret_in_its_refusal(serve):
    def answer(request):
        if "/eu-north-1/" not in request.headers["authorization"]:
            return 301, {"x-amz-bucket-region": "eu-north-1"}, b""
        details = f"<Message>No.</Message><Provided>{request.headers['authorization']}</Provided>"
        return 403, {}, f"<Error><Code>SignatureDoesNotMatch</Code>{details}</Error>".encode()

    for name in ("x.csv", "d/*.csv", "x@2"):
        with pytest.raises(feedline.IoError, match="SignatureDoesNotMatch: No.$"):
            feedline.count(f"s3://bucket/{name}", storage_options={"endpoint_url": serve(answer)})


def test_googles_metadata_service(serve, proxy, bucket, here, monkeypatch):
    host = serve(lambda _: (200, {}, b'{"access_token": "of-machine", "expires_in": 3600}'))
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, host.removeprefix("http://"))
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.delenv("GOOGLE_APPLICATION_CREDENTIALS", raising=False)
    proxy.fault = lambda request: 404
    with pytest.raises(feedline.NotFoundError):
        feedline.count("gs://b/x", storage_options={"token": "cloud", "endpoint_url": proxy.url})
    assert {request.headers["authorization"] for request in proxy.requests} == {"Bearer of-machine"}


def test_presigned_urls(bucket):
    url = f"{bucket.url}/a b.tfrecord"
    feedline.write(bucket.fs.url(url, client_method="put_object"), ROWS)
    assert_array_equal(feedline.read(bucket.fs.url(url))["features"], ROWS)
    with pytest.raises(feedline.NotFoundError) as caught:
        feedline.read(bucket.fs.url(f"{url}.absent").replace("://", "://user:password@"))
    assert caught.value.file == f"{bucket.endpoint}/{bucket.url[5:]}/a%20b.tfrecord.absent"
    assert not re.search("Signature|dummy|password", str(caught.value))


def file_server(files, request, *, ranges=True, tag=True, length=True):
    if request.path not in files:
        return 404, {}, b""
    data = files[request.path]
    status, headers = 200, {"ETag": f'"{hash(data)}"' if tag else None}
    if ranges and request.headers["range"]:
        start, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        headers["Content-Range"] = f"bytes {start}-{last}/{len(data)}"
        status, data = 206, data[start : last + 1]
    if length == "chunked":
        headers |= {"Content-Length": None, "Transfer-Encoding": "chunked"}
        data = b"%x\r\n%s\r\n0\r\n\r\n" % (len(data), data)
    elif not length:
        headers |= {"Content-Length": None, "Connection": "close"}
    return status, headers, data


@pytest.mark.parametrize(
    "manner",
    [
        {},
        {"ranges": False},
        {"tag": False},
        {"length": False},
        {"ranges": False, "length": "chunked"},
    ],
    ids=str,
)
def test_any_web_server_gives_the_right_record_of_one_version(manner, serve, here):
    feedline.write("x.tfrecord", ROWS)
    feedline.write("y.tfrecord", -ROWS)
    feedline.index("x.tfrecord")
    files = {f"/{file.name}": file.read_bytes() for file in here.iterdir()}
    url = serve(functools.partial(file_server, files, **manner)) + "/x.tfrecord"
    reader, unread = feedline.Reader(url), feedline.Reader(url)
    assert_array_equal(reader[2500]["features"], ROWS[2500])
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(reader[2999]["features"]), daemon=True).start()
    assert_array_equal(results.get(timeout=60), ROWS[2999])
    files["/x.tfrecord"] = files["/y.tfrecord"]
    try:
        assert_array_equal(np.concatenate([b["features"] for b in unread.batches()]), ROWS)
    except feedline.IoError as error:
        assert "has changed" in str(error)


def test_a_web_server_whose_answer_could_be_cut_unseen_is_refused(serve):
    url = serve(functools.partial(file_server, {"/x.csv": b"x\n1\n"}, ranges=False, length=False))
    with pytest.raises(feedline.IoError, match="does not tell the file's size"):
        feedline.read(f"{url}/x.csv")


def test_headers_are_sent_and_a_cache_tells_queries_apart(serve, tmp_path):
    def answer(request):
        is_known = request.headers["authorization"] == "Bearer token"
        return 200 if is_known else 401, {"ETag": '"same"'}, f"x\n{request.path[-1]}\n".encode()

    url, options = (
        serve(answer),
        {"headers": {"Authorization": "Bearer token"}, "cache_dir": tmp_path},
    )
    for number in (1, 2):
        assert feedline.read(f"{url}/x.csv?id={number}", storage_options=options)["x"][0] == number
