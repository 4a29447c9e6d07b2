"""kube-scheduler: its cache, queue, plugins and preemption. It decides, and leaves every write to its caller."""
