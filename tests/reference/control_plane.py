"""A real Kubernetes control plane on loopback, to compare podplan with.

etcd, kube-apiserver, kube-scheduler and kube-controller-manager are the real
programs. Nodes are only API objects: a stand-in kubelet starts bound pods,
finishes deletions at once and renews node leases.

    python -m tests.reference.control_plane [FILE...]    start, load the files, print KUBECONFIG, wait

K8S_BIN names the folder with the programs; docs/development.md says how to install them.

The node controller checks nodes every second, not every five.
"""

import contextlib
import copy
import http.client
import itertools
import json
import os
import re
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import yaml

Obj = dict[str, Any]

CLUSTER_SCOPED = {
    "Node", "Namespace", "PersistentVolume", "PriorityClass", "StorageClass",
    "CSINode", "CSIDriver", "RuntimeClass", "VolumeAttachment", "ClusterRole", "ClusterRoleBinding",
    "DeviceClass", "ResourceSlice", "DeviceTaintRule",
}  # fmt: skip
CONTROLLERS = (
    "deployment,replicaset,replicationcontroller,daemonset,statefulset,job,disruption,nodelifecycle,"
    "taint-eviction-controller,garbagecollector,namespace,podgc,resourcequota,"
    "persistentvolume-binder,pvc-protection,pv-protection,resourceclaim-controller,device-taint-eviction-controller"
)
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl")
PATCH = "application/strategic-merge-patch+json"


class ApiError(Exception):
    def __init__(self, status: Obj) -> None:
        super().__init__(status.get("message"))
        self.status = status


def programs_folder() -> Path:
    return Path(os.environ.get("K8S_BIN", Path.home() / ".cache/podplan-k8s/bin"))


def program(name: str, folder: Path | None = None) -> str:
    path = (folder or programs_folder()) / name
    if not path.exists():
        raise SystemExit(f"no {name} in {path.parent}: see docs/development.md")
    return str(path)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def collection(obj: Obj) -> str:
    version, kind = obj["apiVersion"], obj["kind"]
    root = "/api/v1" if version == "v1" else f"/apis/{version}"
    plural = re.sub("ys$", "ies", kind.lower() + ("es" if kind.endswith("s") else "s"))
    if kind in CLUSTER_SCOPED:
        return f"{root}/{plural}"
    return f"{root}/namespaces/{obj['metadata'].get('namespace', 'default')}/{plural}"


def address(obj: Obj) -> str:
    return f"{collection(obj)}/{obj['metadata']['name']}"


def read_objects(path: Path) -> list[Obj]:
    documents = filter(None, yaml.load_all(path.read_text(), yaml.CSafeLoader))
    return [item for doc in documents for item in doc.get("items", [doc])]


def plain_message(message: str) -> str:
    """kube-scheduler's message, less two phrases that 1.34's device plugin adds even for pods with no devices."""
    return re.sub(" no new claims to deallocate,?", "", message).replace(". not found", ".")


def scheduling_message(pod: Obj) -> str | None:
    """Why the pod waits."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return plain_message(condition["message"])
    return None


def wait_for(condition: Callable[[], Any], what: str, seconds: float = 90) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, ApiError, http.client.HTTPException):
            if result := condition():
                return result
        time.sleep(0.02)
    raise TimeoutError(what)


class RefCluster:
    """Use as a context manager; every process and file goes at its exit.

    Without `controllers` only etcd and kube-apiserver start. `api_flags` go last on kube-apiserver's command line,
    and `admission_plugins` are turned on, even those that are off here by default, such as ServiceAccount. `gates` is
    `--feature-gates` for every program.
    """

    def __init__(
        self,
        *,
        controllers: bool = True,
        node_grace_s: int = 50,
        programs: Path | None = None,
        api_flags: Sequence[str] = (),
        admission_plugins: Sequence[str] = (),
        gates: str = "",
    ) -> None:
        self.gate_flags = [f"--feature-gates={gates}"] if gates else []
        self.programs = programs or programs_folder()
        self.api_flags = [*self.gate_flags, *api_flags]
        if "DRADeviceTaints=true" in gates:
            self.api_flags.append("--runtime-config=resource.k8s.io/v1alpha3=true")
        self.admission_plugins = list(admission_plugins)
        self.controllers = controllers
        self.node_grace_s = node_grace_s
        self.dir = Path(tempfile.mkdtemp(prefix="refcluster-"))
        self.kubeconfig = self.dir / "kubeconfig"
        self.failed_nodes: set[str] = set()
        self._port = free_port()
        self.url = f"https://127.0.0.1:{self._port}"
        self.certificate = self.dir / "apiserver.crt"
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._token = secrets.token_hex(16)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._local = threading.local()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        try:
            self._start_etcd()
            self._write_credentials()
            self.start_api_server()
            if self.controllers:
                self._start_controllers()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for name in reversed(list(self._processes)):
            self.stop(name)
        shutil.rmtree(self.dir, ignore_errors=True)

    def stop(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            process.kill()
            process.wait()

    def log(self, name: str) -> Path:
        return self.dir / f"{name}.log"

    def cpu_seconds(self, name: str) -> float:
        fields = Path(f"/proc/{self._processes[name].pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def version(self) -> str:
        """Such as `1.34.3`."""
        return re.search(r"\d+\.\d+\.\d+", self.call("GET", "/version")["gitVersion"])[0]

    def start_api_server(self) -> None:
        """(Re)start kube-apiserver, on the same port and over the same data."""
        self.stop("kube-apiserver")
        self._local = threading.local()  # every thread's connection went with the old server
        off = {"ServiceAccount"}
        if not self.controllers:  # nothing would lift the taint and the finalizer that these add
            off |= {"TaintNodesByCondition", "StorageObjectInUseProtection"}
        key = self.dir / "accounts.key"
        self._spawn(
            "kube-apiserver", f"--etcd-servers={self._etcd_url}", f"--cert-dir={self.dir}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/16",
            f"--token-auth-file={self.dir}/tokens.csv", "--authorization-mode=RBAC", "--allow-privileged",
            "--service-account-issuer=https://localhost", f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}", "--enable-priority-and-fairness=false",
            f"--disable-admission-plugins={','.join(off - set(self.admission_plugins))}",
            f"--enable-admission-plugins={','.join(self.admission_plugins)}", *self.api_flags,
        )  # fmt: skip
        wait_for(lambda: self.call("GET", "/readyz"), "kube-apiserver to start")
        wait_for(lambda: self.call("GET", "/api/v1/namespaces/default"), "the default namespace")

    def start_scheduler(self, *flags: str, **settings: Any) -> None:
        """(Re)start kube-scheduler; settings are KubeSchedulerConfiguration fields."""
        self.stop("kube-scheduler")
        config = self.dir / "scheduler.json"
        config.write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
            **settings,
        }))  # fmt: skip
        self._spawn("kube-scheduler", f"--config={config}", "--secure-port=0", *self.gate_flags, *flags)

    def call(self, method: str, path: str, body: Any = None, media: str = "application/json") -> Any:
        if not hasattr(self._local, "connection") or time.monotonic() - self._local.used > 30:
            self._local.connection = self._connect()  # the server drops an idle connection
        self._local.used = time.monotonic()
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media}
        data = None if body is None else json.dumps(body, default=str)
        try:
            self._local.connection.request(method, path, data, headers)
            reply = self._local.connection.getresponse()
            text = reply.read()
            self._local.warnings = reply.headers.get_all("Warning", [])
        except (OSError, http.client.HTTPException):
            del self._local.connection
            raise
        parsed = json.loads(text) if text.startswith(b"{") else {"message": text.decode()}
        if reply.status >= 400:
            raise ApiError(parsed)
        return parsed

    def warnings(self) -> list[str]:
        """Return the warnings that came with the reply to this thread's last call."""
        return [json.loads(header.removeprefix("299 - ")) for header in self._local.warnings]

    def items(self, path: str) -> list[Obj]:
        return self.call("GET", path)["items"]

    def watch(self, path: str) -> Iterator[Obj]:
        connection = self._connect(timeout=None)
        connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
        yield from map(json.loads, connection.getresponse())

    def create(self, obj: Obj) -> Obj:
        """Create an object as a dump shows it: with its status, or already terminating."""
        obj = copy.deepcopy(obj)
        terminating = obj["metadata"].pop("deletionTimestamp", None)
        if obj["kind"] == "Node":
            status = obj.setdefault("status", {})
            status.setdefault("capacity", status.get("allocatable", {}))
            status.setdefault("conditions", [self._ready()])
        made = self.call("POST", collection(obj), obj)
        if obj["kind"] != "Node" and obj.get("status"):
            patch = {"status": obj["status"]}
            made = self.call("PATCH", address(obj) + "/status", patch, "application/merge-patch+json")
        if terminating:
            self.call("DELETE", address(obj), {"gracePeriodSeconds": 3600})
        return made

    def load(self, objects: Iterable[Obj]) -> None:
        """Create the objects in order. Those after a node wait for it, so that no pod races its not-ready taint."""
        for are_nodes, group in itertools.groupby(objects, lambda obj: obj["kind"] == "Node"):
            for obj in group:
                self.create(obj)
            if are_nodes and self.controllers:
                wait_for(self._nodes_admitted, "nodes to lose their not-ready taint")
                time.sleep(1)  # kube-scheduler has its own watch, and nothing shows when that has caught up
        if self.controllers:
            self.settle(3)

    def kubectl(self, *args: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        own = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.dir}/cache")
        command = [program("kubectl", self.programs), *own, *args]
        return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=300, check=False)

    def step(self, words: list[str]) -> None:
        """Carry out a step that kubectl has no verb for."""
        match words:
            case ["wait", span]:
                time.sleep(int(span[:-1]) * {"s": 1, "m": 60}[span[-1]])
            case ["fail", "node", *names]:
                self.failed_nodes.update(names)
            case ["recover", "node", *names]:
                self.failed_nodes.difference_update(names)
                for name in names:
                    self.call(
                        "PATCH", f"/api/v1/nodes/{name}/status", {"status": {"conditions": [self._ready()]}}, PATCH
                    )
            case _:
                raise SystemExit(f"not a step: {' '.join(words)}")

    def settle(self, quiet_s: float = 2.5) -> None:
        """Wait until no pod has changed for that long."""
        seen, since, deadline = None, time.monotonic(), time.monotonic() + 90
        while time.monotonic() - since < quiet_s and time.monotonic() < deadline:
            state = [(p["metadata"]["uid"], p["metadata"]["resourceVersion"]) for p in self.items("/api/v1/pods")]
            if state != seen:
                seen, since = state, time.monotonic()
            time.sleep(0.2)

    def restate_messages(self) -> None:
        """A restart makes the scheduler write each waiting pod's message for the present."""
        self.start_scheduler()
        self.settle(5)

    def _connect(self, timeout: float | None = 120) -> http.client.HTTPSConnection:
        trust = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=trust, timeout=timeout)

    def _spawn(self, name: str, *flags: str) -> None:
        with self.log(name).open("wb") as log:
            self._processes[name] = subprocess.Popen([program(name, self.programs), *flags], stdout=log, stderr=log)

    def _start_etcd(self) -> None:
        client, peer = self._etcd_url, f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd", f"--data-dir={self.dir}/etcd", "--quota-backend-bytes=8000000000", "--unsafe-no-fsync",
            f"--listen-client-urls={client}", f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip

    def _write_credentials(self) -> None:
        key, tokens = self.dir / "accounts.key", self.dir / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text(f"{self._token},admin,admin,system:masters\n")
        self.kubeconfig.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "ref",
            "clusters": [{"name": "ref", "cluster": {
                "server": self.url, "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "ref", "user": {"token": self._token}}],
            "contexts": [{"name": "ref", "context": {"cluster": "ref", "user": "ref"}}],
        }))  # fmt: skip

    def _start_controllers(self) -> None:
        self._spawn(
            "kube-controller-manager", f"--kubeconfig={self.kubeconfig}", "--leader-elect=false",
            "--secure-port=0", f"--controllers={CONTROLLERS}", "--kube-api-qps=1000", "--kube-api-burst=1000",
            "--node-monitor-period=1s", f"--node-monitor-grace-period={self.node_grace_s}s",
            f"--flex-volume-plugin-dir={self.dir}/flex", *self.gate_flags,
        )  # fmt: skip
        self.start_scheduler()
        for job in (self._run_pods, self._renew_leases):
            threading.Thread(target=self._keep, args=(job,), daemon=True).start()

    def _keep(self, job: Callable[[], None]) -> None:
        while not self._stopped.wait(0.05):
            with contextlib.suppress(OSError, ApiError, ValueError, http.client.HTTPException):
                job()

    def _nodes_admitted(self) -> bool:
        taints = (t for node in self.items("/api/v1/nodes") for t in node["spec"].get("taints", []))
        return all(t["key"] != "node.kubernetes.io/not-ready" for t in taints)

    @staticmethod
    def _ready() -> Obj:
        return {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": now()}

    def _run_pods(self) -> None:
        for pod in self.items("/api/v1/pods"):
            meta, node = pod["metadata"], pod["spec"].get("nodeName")
            if not node or node in self.failed_nodes:
                continue
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
            ready = any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))
            if "deletionTimestamp" in meta:
                self.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}})
            elif not ready and pod["status"]["phase"] in ("Pending", "Running"):
                conditions = [
                    {"type": kind, "status": "True", "lastTransitionTime": now()}
                    for kind in ("Initialized", "ContainersReady", "Ready")
                ]
                containers = [
                    {"name": c["name"], "image": c["image"], "imageID": "", "ready": True, "restartCount": 0,
                     "state": {"running": {"startedAt": now()}}}
                    for c in pod["spec"]["containers"]
                ]  # fmt: skip
                status = {
                    "phase": "Running",
                    "startTime": now(),
                    "conditions": conditions,
                    "containerStatuses": containers,
                }
                self.call("PATCH", path + "/status", {"status": status}, PATCH)

    def _renew_leases(self) -> None:
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        for node in self.items("/api/v1/nodes"):
            name = node["metadata"]["name"]
            if name not in self.failed_nodes:
                lease = {
                    "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                    "metadata": {"name": name, "namespace": "kube-node-lease"},
                    "spec": {"holderIdentity": name, "renewTime": stamp},
                }  # fmt: skip
                self.call("PATCH", address(lease) + "?fieldManager=kubelet", lease, "application/apply-patch+yaml")
        self._stopped.wait(2)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.suppress(KeyboardInterrupt), RefCluster() as cluster:
        cluster.load(obj for name in sys.argv[1:] for obj in read_objects(Path(name)))
        print(f"export KUBECONFIG={cluster.kubeconfig}", flush=True)
        signal.pause()
