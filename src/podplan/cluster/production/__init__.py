"""What production has beyond plain Kubernetes. Each part is an assumption, which can be turned off."""
