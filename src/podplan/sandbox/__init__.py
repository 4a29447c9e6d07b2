"""The Kubernetes API over a model cluster."""
