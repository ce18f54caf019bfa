"""What the cluster's nodes have, and how to ask for more."""

import ray
from ray.autoscaler.sdk import request_resources


class Nodes:
    """The living nodes that have CPUs, as they were a moment ago."""

    def __init__(self) -> None:
        self._resources: dict[str | None, dict[str, float]] = {}
        self._node_id = ray.get_runtime_context().get_node_id()
        # The head gives up a node that was silent for some seconds. A driver there lives on, and
        # can never have a worker again.
        self.given_up = False
        self.refresh()

    def refresh(self) -> None:
        nodes = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
        self.given_up = all(node["NodeID"] != self._node_id for node in nodes)
        workers = (node for node in nodes if node["Resources"].get("CPU"))
        self._resources = {node["NodeID"]: node["Resources"] for node in workers}

    @property
    def cpus(self) -> int:
        return int(sum(node["CPU"] for node in self._resources.values()))

    @property
    def has_gpu(self) -> bool:
        return any(node.get("GPU") for node in self._resources.values())

    @property
    def most_memory(self) -> float:
        return max(map(self.memory, self._resources), default=0)

    def memory(self, node: str | None) -> float:
        """Bytes for the node's tasks, beside its object store."""
        return self._resources.get(node, {}).get("memory", 0)

    def memory_per_cpu(self, node: str | None) -> float:
        return self.memory(node) / self._resources.get(node, {}).get("CPU", 1)

    @property
    def stores(self) -> list[float]:
        """The bytes of each node's object store."""
        return [node.get("object_store_memory", 0) for node in self._resources.values()]


def request_cpus(cpus: int) -> None:
    """Have the autoscaler keep so many in the cluster. It replaces any driver's last request."""
    request_resources(num_cpus=cpus)
