"""Random clusters and pods, put to both kube-scheduler and podplan."""
