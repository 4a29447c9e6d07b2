"""One file for each controller, and the kubelet."""
