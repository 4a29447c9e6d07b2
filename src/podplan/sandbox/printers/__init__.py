"""The columns and cells of the tables that `kubectl get` prints, after kube-apiserver's printers."""
