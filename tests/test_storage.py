"""Each kind of place by itself, against servers on loopback."""

import errno
import gzip
import hashlib
import os
import ssl
import subprocess
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import huggingface_hub
import pytest
from pyarrow import fs
from servers import StandIn

from tokenmill import TokenmillError
from tokenmill.storage import mounts, place_of, store_of, web
from tokenmill.storage.locks import locked

DATA = b"".join(b"line %d\n" % number for number in range(5000))
PAGE = b"<!DOCTYPE html>\n<html><body>Sign in</body></html>\n"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("tokenmill.storage.retry.FIRST_WAIT_SECONDS", 1e-5)


@pytest.fixture
def on_s3(s3):
    s3.create_bucket(Bucket="storage")
    yield store_of(f"s3://storage/{uuid.uuid4().hex}")
    s3.faults.clear()


@pytest.fixture
def on_arrow(tmp_path, monkeypatch):
    """Like HDFS, Arrow's local file system has real folders, and shows a file as it is written."""
    system = fs.LocalFileSystem(), str(tmp_path)
    monkeypatch.setattr("tokenmill.storage.arrow._file_system", lambda root: system)
    return store_of("hdfs://127.0.0.1:8020/folder")


@pytest.fixture
def on_disk(tmp_path):
    return store_of(tmp_path / "folder")


@pytest.fixture
def server():
    with StandIn({"a.txt": DATA}) as server:
        server.place = lambda name="a.txt": place_of(f"{server.url}/files/{name}")
        yield server


@pytest.fixture
def on_hub(server, monkeypatch, tmp_path):
    return place_of(server.stand_in_here(monkeypatch, tmp_path))


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """Makes the table of mounts say that the tests' folder is on another kind of file system."""

    def pretend(description):
        device = f"{os.major(tmp_path.stat().st_dev)}:{os.minor(tmp_path.stat().st_dev)}"
        (tmp_path / "mountinfo").write_text(f"36 35 {device} / /mnt rw shared:1 - {description}\n")
        monkeypatch.setattr(mounts, "MOUNTS", tmp_path / "mountinfo")

    return pretend


@pytest.mark.parametrize("kind", ["on_disk", "on_s3", "on_arrow"])
def test_what_every_store_does(request, kind):
    folder = request.getfixturevalue(kind)
    file = folder / "ab" / "à b+%20.txt"
    assert (folder.files(), file.entry(), file.await_entry()) == ({}, None, None)
    for missing in (file.read_bytes, file.open_arrow, lambda: file.move_to(folder / "c")):
        with pytest.raises(FileNotFoundError):
            missing()
    with file.creating() as stream:
        stream.write(DATA)
    for name in ("a.txt", "b.txt"):
        (folder / name).write_bytes(b"")

    assert folder.entry() is None
    assert folder.files()[f"ab/{file.name}"] == file.entry() == file.await_entry()
    assert sorted(folder.files("a")) == ["a.txt", f"ab/{file.name}"]
    assert sorted(folder.files(recursive=False)) == ["a.txt", "b.txt"]
    assert (file.read_bytes(), (folder / "a.txt").read_bytes()) == (DATA, b"")
    for start, stop in ((0, 1), (7, 7), (5, 900), (len(DATA) - 3, len(DATA))):
        assert file.read_part(start, stop, len(DATA)).to_pybytes() == DATA[start:stop]
    for opened in (file.open, file.open_arrow):
        with opened() as stream:
            for start in (20_000, 3, len(DATA) - 2, len(DATA)):
                stream.seek(start)
                assert stream.read(5) == DATA[start : start + 5]

    file.move_to(folder / "new/c")
    (folder / "a.txt").remove()
    (folder / "a.txt").remove()
    (folder / "new").remove_if_empty()
    (folder / "ne").remove_tree()
    assert sorted(folder.files()) == ["b.txt", "new/c"]
    folder.flush()
    folder.remove_tree()
    assert not folder.files()


def test_other_spellings_of_a_place(tmp_path):
    assert place_of((tmp_path / "a b").as_uri()) == place_of(tmp_path / "a b")
    assert place_of("S3A://bucket//a/") == place_of("s3://bucket/a")
    for name in ("gs://anonymous@b/a", "abfss://c@a.dfs.core.windows.net/a", "hdfs:///a"):
        assert str(store_of(name)) == name
    for name in ("gs://me:secret@b/a", "abfss://c:secret@a/a", "file://me:secret@host/a"):
        with pytest.raises(TokenmillError, match="Write ") as error:
            place_of(name)
        assert "secret" not in str(error.value)


def test_a_folder_that_cannot_be_read_does_not_look_empty(on_disk, monkeypatch):
    def refuse(path):
        raise PermissionError(errno.EACCES, "Permission denied", path)

    (on_disk / "a").write_bytes(b"")
    with monkeypatch.context() as patch:
        patch.setattr("os.scandir", refuse)  # Root may read any folder.
        for action in (on_disk.files, on_disk.remove_tree):
            with pytest.raises(PermissionError):
                action()


def fails_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_syncing_may_be_impossible_but_may_not_fail(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", fails_with(errno.EINVAL))
    store_of(tmp_path).flush()
    monkeypatch.setattr("os.fsync", fails_with(errno.EIO))
    with pytest.raises(OSError, match=tmp_path.name):
        store_of(tmp_path).flush()


def test_a_missing_file_is_awaited_only_on_a_network(on_disk, mount, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: (on_disk / "a").write_bytes(b"late"))
    mount("ext4 /dev/sda rw")
    assert (on_disk / "a").await_entry() is None
    mount("nfs4 server:/data rw,local_lock=none")
    assert (on_disk / "a").await_entry().bytes == 4
    monkeypatch.setattr("tokenmill.storage.local.CACHE_SECONDS", 0.01)
    assert (on_disk / "b").await_entry() is None


@pytest.mark.parametrize(
    ("description", "is_lease"),
    [
        ("ext4 /dev/sda rw", False),
        ("nfs4 server:/data rw,local_lock=none,addr=x", False),
        ("lustre server:/data rw,flock", False),
        ("lustre server:/data rw,noflock", True),
        ("lustre server:/data rw,localflock", True),
        ("nfs server:/data rw,nolock,local_lock=all", True),
        ("gpfs data rw", True),
        ("fuse.sshfs server: rw", True),
    ],
)
def test_a_lease_stands_in_for_flock(on_disk, mount, monkeypatch, description, is_lease):
    monkeypatch.setattr("tokenmill.storage.locks._RENEWALS_PER_LEASE", 3000)
    mount(description)
    if "noflock" in description:
        monkeypatch.setattr("fcntl.flock", fails_with(errno.ENOSYS))
    (lock := on_disk / "lock").write_bytes(b"")  # As a killed job leaves it.
    with locked(lock, "out", print) as check:
        assert os.path.isdir(lock) == is_lease
        with pytest.raises(TokenmillError, match="in use"), locked(lock, "out", print):
            pass
        check()
    assert not os.listdir(on_disk)


def test_a_dead_lease_on_a_disk_expires(on_disk):
    (on_disk / "lock/dead").write_bytes(b"")
    os.utime(on_disk / "lock/dead", (0, 0))
    with locked(on_disk / "lock", "out", print) as check:
        check()
    assert not os.listdir(on_disk)


@pytest.mark.slow
def test_a_lease_is_refused_while_it_lives_and_then_expires(on_s3, monkeypatch):
    monkeypatch.setattr("tokenmill.storage.locks.LEASE_SECONDS", 2)
    with locked(on_s3, "out", print) as check:
        with pytest.raises(TokenmillError, match="in use"), locked(on_s3, "out", print):
            pass
        while on_s3.files():  # A renewal may be under way.
            on_s3.remove_tree()
        with pytest.raises(TokenmillError, match="took it over"):
            check()
    (on_s3 / "dead").write_bytes(b"")
    with locked(on_s3, "out", print) as check:
        check()
    assert not on_s3.files()


def test_the_requests_of_each_operation_on_s3(s3, on_s3):
    def create():
        with file.creating() as stream:
            stream.write(DATA)

    file, other = on_s3 / "a/b", on_s3 / "c/d"
    for action, requests in [
        (file.entry, "HEAD"),
        (create, "PUT"),
        (lambda: file.write_bytes(DATA), "PUT"),
        (lambda: file.versioned(file.entry(), 2), "HEAD"),
        (on_s3.files, "GET"),
        (file.read_bytes, "GET"),
        (file.sha256, "GET"),
        (lambda: file.read_part(5, 99, len(DATA)), "GET"),
        (lambda: file.move_to(other), "PUT DELETE"),
        (file.remove, "DELETE"),
        (file.parent.remove_if_empty, ""),
        (on_s3.remove_tree, "GET POST"),
    ]:
        s3.requests.clear()
        action()
        assert " ".join(s3.requests) == requests
    assert not s3.list_objects_v2(Bucket="storage", Prefix=on_s3.name)["KeyCount"]


def test_s3_outlasts_failures(s3, on_s3):
    file = on_s3 / "a"
    s3.faults += [503] * 10
    with file.creating() as stream:
        stream.write(DATA)
    s3.faults += ["cut", 500, "cut"]
    assert file.read_bytes() == DATA
    s3.faults += [429, "cut"]
    assert file.read_part(9, 999, len(DATA)).to_pybytes() == DATA[9:999]
    s3.faults += [503] * 14
    with pytest.raises(OSError, match="HTTP 503, 14 times in a row"):
        file.entry()
    s3.faults += [403]
    with pytest.raises(TokenmillError, match="credentials"):
        file.entry()


def test_an_arrow_server_that_has_answered_gets_every_try(on_arrow, monkeypatch):
    def unavailable(path):
        raise OSError("UNAVAILABLE")

    monkeypatch.setattr("tokenmill.storage.retry._servers_heard_from", set())
    failing = SimpleNamespace(get_file_info=unavailable), "bucket"
    for tries in (7, 14):
        with monkeypatch.context() as patch:
            patch.setattr("tokenmill.storage.arrow._file_system", lambda root: failing)
            with pytest.raises(OSError, match=f"UNAVAILABLE\\), {tries} times in a row"):
                on_arrow.entry()
        on_arrow.entry()


def test_a_large_file_goes_to_s3_in_parts(on_s3, monkeypatch):
    monkeypatch.setattr("tokenmill.storage.s3.ONE_PUT_BYTES", 1000)
    with (on_s3 / "a").creating() as stream:
        stream.write(DATA * 200)
    assert (on_s3 / "a").read_bytes() == DATA * 200


def test_an_objects_version(s3, on_s3):
    (file := on_s3 / "a").write_bytes(b"one")
    before = file.versioned(file.entry(), 2)
    file.write_bytes(b"two")
    assert before != file.versioned(file.entry(), 2) == (3, hashlib.md5(b"two").hexdigest())
    written = s3.head_object(Bucket="storage", Key=f"{on_s3.name}/a")["LastModified"]
    assert file.versioned(on_s3.files()["a"], 1) == (3, f"{written.timestamp():.0f}")


def test_the_endpoint_of_a_profile(s3, tmp_path, monkeypatch):
    s3.create_bucket(Bucket="profile")
    (tmp_path / "config").write_text(f"[profile own]\nendpoint_url = {s3.meta.endpoint_url}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "own")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    file = store_of("s3://profile/a")
    with file._requesting() as client:  # Before any request, so that none can go to AWS.
        assert client.meta.endpoint_url == s3.meta.endpoint_url
    file.write_bytes(b"here")
    assert s3.get_object(Bucket="profile", Key="a")["Body"].read() == b"here"


VALIDATORS = [{}, {"ETag": None}, {"ETag": 'W/"1"'}, {"ETag": None, "Last-Modified": "today"}]


@pytest.mark.parametrize("headers", VALIDATORS)
def test_a_cut_download_never_joins_two_bodies(server, monkeypatch, headers):
    server.headers["a.txt"] = headers
    server.faults["a.txt"] = ["reset"] * 6 + ["cut", "cut", 503, "whole"]
    assert server.place().read_bytes() == DATA
    for other in (DATA[::-1], DATA[:10]):
        server.files["a.txt"], server.faults["a.txt"] = DATA, ["cut"]
        monkeypatch.setattr("time.sleep", lambda _, new=other: server.files.update({"a.txt": new}))
        with pytest.raises(TokenmillError, match="changed while it was read"):
            server.place().read_bytes()


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("gzip", gzip.compress(DATA[:99]) + gzip.compress(DATA[99:])),
        ("deflate", zlib.compress(DATA)),
    ],
    ids=["gzip", "deflate"],
)
def test_a_content_encoding_is_undone(server, encoding, body):
    server.files["a.txt"], server.faults["a.txt"] = body, ["cut"]
    server.headers["a.txt"] = {"Content-Encoding": encoding}
    assert (server.place().entry().bytes, server.place().read_bytes()) == (0, DATA)
    server.files["a.txt"] = body[:-20]
    with pytest.raises(OSError, match="Truncated"):
        server.place().read_bytes()


@pytest.mark.parametrize(
    ("body", "label", "name", "etag", "is_refused"),
    [
        (PAGE, "text/html", "other", True, True),
        (PAGE, "text/plain", "other", True, True),
        (PAGE, None, "a.txt", True, True),
        (b"Please sign in.", "text/plain", "login", True, True),
        (b"Please sign in.", "text/plain", "other", False, True),
        (b"Please sign in.", "text/plain", "a.txt", False, True),
        (b"Please sign in.", "text/html", "a.txt", "weak", True),
        (b"Notice: x\n<!DOCTYPE html>" + b" " * 2000, "text/html", "a.txt", True, True),
        (b'{"text": "It expired."}', "text/plain", "a.txt", False, False),
        (b"Access denied", None, "a.txt", False, True),
        (b"Please sign in.", "text/plain", "a.txt", True, False),
        (b'{"error":"login required"}', "application/json", "other", False, True),
        (b'{"error":"login required"}', "application/json", "a.txt", False, True),
        (b"Session expired.<br>", "text/html", "a.txt", True, True),
        (b"Session expired.", "text/html", "a.txt", False, True),
        (b"\n<form>" * 500, "text/html; charset=utf-8", "a.txt", True, True),
        (PAGE, "text/plain", "a.txt", True, False),
        (b"data", "text/plain", "a.txt", False, False),
        (b"data", "text/html", "a.txt", True, False),
        (b"data", None, "9f86d081884c", True, False),
        (b"data\n" * 500, "text/html", "get.php", False, False),
        (b'<doc id="1">\ndata', "text/html", "a.txt", True, False),
        (b'<doc id="1">\n<a href="b">c</a>\n' * 500, "text/html", "a.txt", False, False),
        (b'{"text": "a<br>b"}', "text/html", "get.php", True, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_web_page_is_not_data(server, body, label, name, etag, is_refused):
    server.headers["a.txt"] = {"Location": f"/files/{name}"}
    headers = {"Content-Type": label} | {
        True: {},
        "weak": {"ETag": 'W/"1"'},
        False: {"ETag": None},
    }[etag]
    for each in (name, "a.html"):
        server.files[each], server.headers[each] = body, headers
    assert server.place("a.html").read_bytes() == body
    if is_refused:
        with pytest.raises(TokenmillError, match="sent a web page"):
            server.place().read_bytes()
    else:
        assert server.place().read_bytes() == body


def test_only_signing_parameters_are_left_out_of_a_version(server):
    def version(query, rules=2):
        place = server.place(f"a.txt?{query}")
        return place.versioned(place.entry(), rules).version

    for choosing in ("split={}", "key={}", "token={}", "se={}", "expires={}", "sig=1&set={}", "{}"):
        assert version(choosing.format("train")) != version(choosing.format("test"))
    for signed in (
        "X-Amz-Date={0}&X-Amz-Signature={0}",
        "Expires={0}&Signature={0}&Key-Pair-Id={0}",
        "sv={0}&se={0}&skt={0}&sig={0}",
    ):
        assert version("a=1&" + signed.format(1)) == version("a=1&" + signed.format(2))
    old_hash = hashlib.sha256(b"[('a', '1')]").hexdigest()[:8]
    assert version("split=x&a=1&b", rules=1) == f'"{hashlib.sha1(DATA).hexdigest()}" {old_hash}'


def test_a_signed_url_is_not_logged(server, caplog):
    caplog.set_level("INFO")  # As on a cluster's workers.
    server.place("a.txt?signature=secret").read_bytes()
    assert "secret" not in caplog.text


def test_a_stalled_hub_is_asked_again(server, on_hub, monkeypatch):
    monkeypatch.setattr("tokenmill.storage.retry.TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr("time.sleep", lambda _: None)  # The library has waits of its own.
    server.faults |= {"api": ["stall", "reset", None, "stall"], "a.txt": ["stall"]}
    assert list(on_hub.pinned().files()) == ["a.txt"]
    assert not server.faults["api"]
    assert (on_hub / "a.txt").read_bytes() == DATA


def test_the_hubs_token_and_reasons(server, on_hub, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password other\n")
    (tmp_path / ".netrc").chmod(0o600)
    monkeypatch.setenv("HOME", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: (on_hub / "a.txt").read_bytes(), range(4))) == {DATA}
    assert server.authorizations == {"Bearer hf_secret"}
    server.place().read_bytes()
    assert "Basic bWU6b3RoZXI=" in server.authorizations

    server.faults["a.txt"] = [403]
    server.headers["a.txt"] = {"X-Error-Code": "GatedRepo", "X-Error-Message": "Ask for access."}
    with pytest.raises(TokenmillError, match=r"HTTP 403\): Ask for access\.$"):
        (on_hub / "a.txt").read_bytes()


def test_offline_the_hubs_cache_is_read(server, on_hub, monkeypatch):
    server.files["b.txt"] = b"b"
    huggingface_hub.hf_hub_download(server.repository, "a.txt", repo_type="dataset")
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        assert (on_hub / "a.txt").pinned().entry().bytes == len(DATA)
        assert (on_hub / "a.txt").read_bytes() == server.place().read_bytes() == DATA
        for action in (on_hub.files, (on_hub / "b.txt").read_bytes):
            with pytest.raises(TokenmillError, match="HF_HUB_OFFLINE"):
                action()
    huggingface_hub.snapshot_download(server.repository, repo_type="dataset")
    listing = on_hub.files()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert on_hub.files() == listing


def test_a_certificate_is_trusted_through_ssl_cert_file(tmp_path, monkeypatch, request):
    def new_clients():
        web._client.cache_clear()
        huggingface_hub.close_session()

    subprocess.run(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate",
        shell=True,
        cwd=tmp_path,
        check=True,
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    request.addfinalizer(new_clients)
    with StandIn({"a.txt": DATA}, tls=tls) as server:
        on_hub = place_of(server.stand_in_here(monkeypatch, tmp_path))
        places = on_hub / "a.txt", place_of(f"{server.url}/files/a.txt")
        for place in places:
            with pytest.raises(TokenmillError, match="SSL_CERT_FILE"):
                place.read_bytes()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
        new_clients()
        for place in places:
            assert (place.entry().bytes, place.read_bytes()) == (len(DATA), DATA)
