# The selector is misspelt, and the node that was meant is tainted.
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker}
status:
  allocatable: {cpu: '1', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu
  labels: {kubernetes.io/hostname: gpu, accelerator: a100}
spec:
  taints:
  - {key: gpu, effect: NoSchedule}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110', nvidia.com/gpu: '2'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  replicas: 2
  selector:
    matchLabels: {app: train}
  template:
    metadata:
      labels: {app: train}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          limits: {nvidia.com/gpu: '1'}
      nodeSelector: {accelerator: A100}
