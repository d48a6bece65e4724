"""Servers on loopback: S3, and a stand-in for the Hub that is a plain web server too."""

import hashlib
import json
import logging
import re
import threading
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_PAGE = 100


@contextmanager
def s3_server():
    """Yields a client, and the environment that points other clients at the server.

    `client.requests` lists the method of each request that the server has had. `client.faults`
    lists what its next requests meet: a status, None, or "cut" for a body that ends halfway.
    """
    import boto3
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    moto = DomainDispatcherApplication(create_backend_app)

    def application(request, respond):
        client.requests.append(request["REQUEST_METHOD"])
        fault = client.faults.pop(0) if client.faults else None
        if isinstance(fault, int):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond(f"{fault} Fault", [("Content-Length", "0")])
            return []
        body = b"".join(moto(request, respond))
        return [body[: len(body) // 2] if fault else body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=environment["AWS_ENDPOINT_URL"],
        aws_access_key_id="test-key",
        aws_secret_access_key="test-secret",
    )
    client.requests, client.faults = [], []
    try:
        yield client, environment
    finally:
        server.shutdown()


class StandIn(ThreadingHTTPServer):
    """Serves `files` as the dataset `repository`, and each at /files/NAME as well.

    `faults` lists, by a file's name or by "api", what its next requests meet: a status, "cut" for
    a connection that ends halfway, "whole" for a server that ignores ranges, "reset" for no answer,
    or "stall". `headers` has, by a file's name, what to add to its answers, or with None to leave
    out; with a `Location`, the answer is a redirect. With `tls`, an SSL context, it speaks HTTPS.
    """

    def __init__(self, files, repository="someone/corpus", tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.repository = dict(files), repository
        self.faults, self.fetches, self.api_calls = defaultdict(list), Counter(), 0
        self.authorizations, self.closing = set(), threading.Event()
        self.headers = defaultdict(dict)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def commit(self):
        return _oid(repr(sorted((name, _oid(data)) for name, data in self.files.items())).encode())

    def environment(self, home):
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }

    def stand_in_here(self, monkeypatch, home):
        """Points this process's `huggingface_hub` at the server. Returns the dataset's URL."""
        for name, value in {
            "constants.ENDPOINT": self.url,
            "constants.HUGGINGFACE_CO_URL_TEMPLATE": self.url
            + "/{repo_id}/resolve/{revision}/{filename}",
            "constants.HF_HUB_CACHE": str(home / "hub"),
            "constants.HF_HUB_DISABLE_TELEMETRY": True,
            "hf_api.api.endpoint": self.url,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.{name}", value)
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        return f"hf://datasets/{self.repository}"


def _oid(data):
    return hashlib.sha1(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        hub.authorizations.add(self.headers.get("Authorization"))
        repository = re.escape(hub.repository)
        if match := re.fullmatch(rf"/(?:files|datasets/{repository}/resolve/([^/]+))/(.+)", path):
            if match[1] not in (None, "main", hub.commit):
                return self._send(404, headers={"X-Error-Code": "RevisionNotFound"})
            return self._file(match[2])
        match = re.fullmatch(rf"/api/datasets/{repository}(?:/([\w-]+)/([^/]+)/?(.*))?", path)
        if not match:
            return self._send(404, headers={"X-Error-Code": "RepoNotFound"})
        hub.api_calls += 1
        if hub.faults["api"] and (fault := hub.faults["api"].pop(0)):
            return (
                self._send(fault) if isinstance(fault, int) else self._send(200, b"[]", {}, fault)
            )
        if match[2] not in (None, "main", hub.commit):
            return self._send(404, headers={"X-Error-Code": "RevisionNotFound"})
        if match[1] == "tree":
            return self._tree(match[3])
        if match[1] == "paths-info":
            return self._json([e for e in self._entries() if e["path"] in parse_qs(body)["paths"]])
        return self._json({"id": hub.repository, "sha": hub.commit})

    do_HEAD = do_POST = do_GET  # noqa: N815

    def _entries(self):
        files = self.server.files
        folders = {name[: m.start()] for name in files for m in re.finditer("/", name)}
        return [
            {"type": "directory", "path": name, "oid": "0" * 40} for name in sorted(folders)
        ] + [
            {"type": "file", "path": name, "size": len(data), "oid": _oid(data)}
            for name, data in sorted(files.items())
        ]

    def _tree(self, folder):
        query = {key: value for key, (value,) in parse_qs(urlsplit(self.path).query).items()}
        rest = ".+" if query.get("recursive", "").lower() == "true" else "[^/]+"
        inside = re.compile((re.escape(folder) + "/" if folder else "") + rest)
        entries = [each for each in self._entries() if inside.fullmatch(each["path"])]
        if not entries:
            return self._send(404, headers={"X-Error-Code": "EntryNotFound"})
        start, headers = int(query.get("cursor", 0)), {}
        if start + _PAGE < len(entries):
            more = f"{self.server.url}{re.sub(r'&cursor=.*', '', self.path)}&cursor={start + _PAGE}"
            headers["Link"] = f'<{more}>; rel="next"'
        return self._json(entries[start : start + _PAGE], headers)

    def _file(self, name):
        hub = self.server
        headers = {"X-Repo-Commit": hub.commit}
        if name not in hub.files:
            return self._send(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        data, fault = hub.files[name], None
        headers["ETag"] = f'"{_oid(data)}"'
        headers |= hub.headers[name]
        if "Location" in headers:
            return self._send(302, headers=headers)
        if self.command == "GET":
            hub.fetches[name] += 1
            fault = hub.faults[name].pop(0) if hub.faults[name] else None
        if isinstance(fault, int):
            return self._send(
                fault, b"<html>Try again later</html>", {"Retry-After": "0", **hub.headers[name]}
            )
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not asked or fault == "whole":
            return self._send(200, data, headers, fault)
        start, stop = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
        return self._send(206, data[start:stop], headers, fault)

    def _json(self, value, headers=None):
        self._send(200, json.dumps(value).encode(), headers)

    def _send(self, status, body=b"", headers=None, fault=None):
        self.close_connection = fault in ("cut", "stall", "reset")
        if fault == "reset":
            return
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if self.close_connection else body)
        if fault == "stall":
            self.server.closing.wait()
