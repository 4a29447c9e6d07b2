"""IP addresses for the nodes and pods that have none. Each is a hash of a name, and nothing listens there."""

from ipaddress import IPv4Network
from zlib import crc32

from podplan.model.pods import Pod

_NODE_NETWORK, _POD_NETWORK = IPv4Network("172.16.0.0/12"), IPv4Network("10.128.0.0/9")


def _address_in(network: IPv4Network, name: str) -> str:
    return str(network[2 + crc32(name.encode()) % (network.num_addresses - 3)])


def node_address(name: str) -> str:
    return _address_in(_NODE_NETWORK, name)


def pod_address(pod: Pod) -> str:
    """Return the pod's address, or "" if it never started."""
    started = pod.node and pod.status.phase != "Pending" and not pod.status.failure_reason
    return _address_in(_POD_NETWORK, pod.uid) if started else ""
