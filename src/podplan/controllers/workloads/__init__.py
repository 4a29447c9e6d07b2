"""The workload controllers, one for each kind, and the code that they share."""
