"""The REST handlers of the sandbox's Kubernetes API. Start at `handler`."""
