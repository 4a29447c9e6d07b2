"""The steps of `what-if`: kubectl's verbs and podplan's own, run on a control plane. Start at `runner`."""
