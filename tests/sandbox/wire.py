"""Plain HTTP to a sandbox, and the objects that several tests send."""

import json
from http.client import HTTPConnection
from typing import Any, NamedTuple

PODS = "/api/v1/namespaces/default/pods"
MAPS = "/api/v1/namespaces/default/configmaps"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
MERGE, APPLY = "application/merge-patch+json", "application/apply-patch+yaml"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}


class Reply(NamedTuple):
    code: int
    body: Any


class Wire:
    def __init__(self, url):
        self.url = url
        self.connection = HTTPConnection(url.removeprefix("http://"), timeout=60)

    def send(self, method, path, body=None, media="application/json", headers=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        self.connection.request(method, path, data, {"Content-Type": media} | (headers or {}))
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
        connection = HTTPConnection(self.url.removeprefix("http://"), timeout=60)
        connection.request("GET", f"{path}{'&' if '?' in path else '?'}watch=1")
        response = connection.getresponse()
        assert response.status == 200

        def events():
            try:
                yield from map(json.loads, response)
            finally:
                connection.close()

        return events()


def pod(name, **spec):
    spec = {"containers": [{"name": "app", "image": "app:1"}]} | spec
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}


def config_map(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def deployment(name, replicas, **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, **spec)["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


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
