"""One file for each kube-scheduler plugin, named as upstream names it. `scheduler.framework` has their interface."""
