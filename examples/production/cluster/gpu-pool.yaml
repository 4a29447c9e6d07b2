# An empty pool leaves no trace in a dump, so it is described here.
apiVersion: podplan.dev/v1
kind: NodeGroup
metadata:
  name: gpu
spec:
  count: 0
  max: 4
  zones: [eu-west-1a, eu-west-1b]
  cpu: 3920m
  memory: 14800Mi
  resources:
    nvidia.com/gpu: 1
  taints:
  - nvidia.com/gpu=present:NoSchedule
