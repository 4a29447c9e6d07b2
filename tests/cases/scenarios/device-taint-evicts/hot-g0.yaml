apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: hot-g0}
spec:
  deviceSelector: {pool: g0}
  taint: {key: hot, effect: NoExecute}
