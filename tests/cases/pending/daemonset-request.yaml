# One node has 500m free, and the pod that fills it has no owner.
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: worker2
  labels: {kubernetes.io/hostname: worker2}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata:
  name: hog
  labels: {app: hog}
spec:
  containers:
  - name: app
    image: app:1.0
    resources:
      requests: {cpu: 3500m}
  nodeName: worker
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 800m}
