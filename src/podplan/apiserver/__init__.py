"""What kube-apiserver does with a request: creates, updates, deletions, evictions and quota."""
