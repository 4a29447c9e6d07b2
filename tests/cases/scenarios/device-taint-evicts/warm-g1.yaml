apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata: {name: warm-g1}
spec:
  deviceSelector: {pool: g1}
  taint: {key: hot, effect: NoSchedule}
