"""The client of a real API server: kubeconfig, requests, lists and watches."""
