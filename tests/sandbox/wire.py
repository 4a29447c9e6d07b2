"""Raw requests to a sandbox, and the definition that several tests send."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPSConnection
from typing import Any, NamedTuple

from podplan.sandbox.client import Sandbox

PODS = "/api/v1/namespaces/default/pods"
MAPS = "/api/v1/namespaces/default/configmaps"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
MERGE, APPLY = "application/merge-patch+json", "application/apply-patch+yaml"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


class Reply(NamedTuple):
    code: int
    body: Any


class Wire:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.credentials = {"Authorization": f"Bearer {sandbox.token}"}
        self.connection = self.connect()

    def connect(self):
        return HTTPSConnection(self.sandbox.url.removeprefix("https://"), timeout=60, context=self.sandbox.ssl_context)

    def send(self, method, path, body=None, media="application/json", headers=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Content-Type": media} | self.credentials | (headers or {}))
        response = self.connection.getresponse()
        content = response.read()
        return Reply(response.status, json.loads(content) if content.startswith(b"{") else content)

    def must(self, method, path, *args, **options):
        code, body = self.send(method, path, *args, **options)
        assert code < 300, body
        return body

    def get(self, path, **options):
        return self.must("GET", path, **options)

    def names(self, path):
        return [item["metadata"]["name"] for item in self.get(path)["items"]]

    def version(self):
        return self.get("/api/v1/namespaces")["metadata"]["resourceVersion"]

    def watch(self, path):
        """The watch has begun when this returns."""
        connection = self.connect()
        connection.request("GET", f"{path}{'&' if '?' in path else '?'}watch=1", headers=self.credentials)
        response = connection.getresponse()
        assert response.status == 200

        def events():
            try:
                yield from map(json.loads, response)
            finally:
                connection.close()

        return events()


@contextmanager
def serving(path, *options, exit_code=0, ends_itself=False):
    """Runs `podplan serve` during the block, with its kubeconfig at `path`."""
    command = [sys.executable, "-m", "podplan", "serve", "--port", "0", "--write-kubeconfig", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            _, page, export = (process.stdout.readline() for _ in range(3))
            assert export == f"export KUBECONFIG={path}\n"
            yield Wire(Sandbox(path, page.removeprefix("Page: ").strip()))
            if ends_itself:
                process.wait(30)
        finally:
            process.terminate()
        assert process.wait(30) == exit_code


def definition(**version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": name, "served": True, "storage": name == "v1", "schema": schema} for name in ("v1beta1", "v1")]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [each | version for each in versions],
        },
    }
