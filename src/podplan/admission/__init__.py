"""What kube-apiserver does to a write: decoding, defaults, admission plugins, validation, quota and patches."""
