"""The controllers of kube-controller-manager, the kubelets, and the binding of scheduled pods."""
