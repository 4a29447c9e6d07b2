"""kubectl's verbs, and `wait`, `fail`, `recover` and `add`, as operations on a control plane. Start at `steps`."""
