"""One file for each kube-scheduler plugin, under its name."""
