"""kubectl's verbs, and podplan's own, as operations on a control plane. Start at `steps`."""
