"""An API server on loopback that holds what a test gives it, and misbehaves as the test says."""

import json
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

DROP = object()
"""As an answer or in a watch: close the connection without a word."""


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: object


def status(code, message="refused", **headers):
    return code, {"kind": "Status", "code": code, "message": message}, headers


def write_kubeconfig(path, server, user=None, *, namespace=None, name="test", **cluster):
    context = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, **cluster}}],
        "users": [{"name": name, "user": user or {"token": "first"}}],
        "contexts": [{"name": name, "context": context}],
    }
    path.write_text(json.dumps(config))
    return path


class StandIn(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.items = defaultdict(list)
        self.notices = defaultdict(SimpleQueue)
        self.lease = None
        self.requests = []
        self.interfere = lambda request: None

    def server_close(self):
        for notices in list(self.notices.values()):
            notices.put(DROP)
        super().server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # tests kill their clients
            super().handle_error(request, client_address)

    def asked(self, suffix, method="GET"):
        return [request for request in self.requests if request.path.endswith(suffix) and request.method == method]

    def answer_about_lease(self, request):
        if request.method == "GET":
            return (200, self.lease, {}) if self.lease else status(404)
        version = self.lease["metadata"]["resourceVersion"] if self.lease else None
        if request.body["metadata"].get("resourceVersion") != version:
            return status(409)
        metadata = request.body["metadata"] | {"resourceVersion": str(int(version or 0) + 1)}
        self.lease = request.body | {"metadata": metadata}
        return 200, self.lease, {}

    def answer(self, request):
        if "/leases" in request.path:
            return self.answer_about_lease(request)
        if request.method != "GET":
            return 201, {}, {}
        if request.path in ("/version", "/apis"):
            return 200, {"gitVersion": "v1.33.5-eks-113cf36", "groups": []}, {}
        plural = request.path.rpartition("/")[2]
        if "/pods/" in request.path:
            return 200, next(pod for pod in self.items["pods"] if pod["metadata"]["name"] == plural), {}
        if "/configmaps/" in request.path:
            found = [each for each in self.items["configmaps"] if each["metadata"]["name"] == plural]
            return (200, found[0], {}) if found else status(404)
        items, start = self.items[plural], int(request.query.get("continue", 0))
        end = start + (int(request.query["limit"]) or len(items))
        more = {"continue": str(end), "remainingItemCount": len(items) - end} if end < len(items) else {}
        return 200, {"metadata": {"resourceVersion": "7", **more}, "items": items[start:end]}, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url, text = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if len(text) < int(self.headers.get("Content-Length", 0)):
            raise ConnectionError("the client was killed in mid-request")
        request = Request(
            self.command, url.path, dict(parse_qsl(url.query)), dict(self.headers), json.loads(text or "0")
        )
        self.server.requests.append(request)
        answer = self.server.interfere(request)
        if answer is DROP:
            self.close_connection = True
        elif answer is None and "watch" in request.query:
            self.watch(self.server.notices[url.path.rpartition("/")[2]])
        else:
            code, body, headers = answer or self.server.answer(request)
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(code)
            for name, value in {"Content_Length": len(data), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(data)

    def watch(self, notices):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while (notice := notices.get()) is not DROP:
            line = json.dumps(notice).encode() + b"\n"
            self.wfile.write(b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (line[:9], line[9:])))
            if notice["type"] == "ERROR":
                return

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass


def serve():
    server = StandIn()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    return server
