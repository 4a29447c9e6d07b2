"""kube-scheduler on arrays: the node table, the queue, the cycle and preemption."""
