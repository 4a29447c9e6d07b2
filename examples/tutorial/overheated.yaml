apiVersion: resource.k8s.io/v1alpha3
kind: DeviceTaintRule
metadata:
  name: overheated
spec:
  deviceSelector: {driver: gpu.example.com, pool: worker3, device: gpu-0}
  taint: {key: overheated, effect: NoExecute}
