"""What the scheduler knows of the nodes and of the pods on them, kept as arrays with one entry for each node."""
