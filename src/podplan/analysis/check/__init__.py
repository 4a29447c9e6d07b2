"""`podplan check`: finds what can go wrong with workloads, by trying rollouts, drains and failures on forks."""
