# The workers are too busy, and the tainted pool is idle.
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker}
status:
  allocatable: {cpu: '2', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: batch
  labels: {kubernetes.io/hostname: batch, dedicated: batch}
spec:
  taints:
  - {key: dedicated, value: batch, effect: NoSchedule}
status:
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports}
spec:
  replicas: 4
  selector:
    matchLabels: {app: reports}
  template:
    metadata:
      labels: {app: reports}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 1500m}
