apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: hot-g3}
spec:
  deviceSelector: {pool: g3}
  taint: {key: hot, effect: NoExecute}
