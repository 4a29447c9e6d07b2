"""A company's own scheduler plugin and check rule, for `podplan --plugin`."""

from podplan import Plugin, Rule


class OneLicence(Plugin):
    """Each node has one licence, so it runs one licensed pod."""

    def filter(self, pod, node):
        if "licence" in pod.labels and any("licence" in other.labels for other in node.pods):
            return "node(s) had no free licence"
        return None


class TwoNodes(Rule):
    """A Deployment must run on at least two nodes."""

    name = "two-nodes"

    def check(self, workload, cluster):
        nodes = {pod.node for pod in workload.pods if pod.node}
        if workload.name.startswith("Deployment/") and len(nodes) == 1:
            return f"it runs only on {nodes.pop()}"
        return None
