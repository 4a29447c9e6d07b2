# A bare pod selects a tainted node. Tolerations are all that may be added to it.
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
  name: infra
  labels: {kubernetes.io/hostname: infra, pool: infra}
spec:
  taints:
  - {key: infra, effect: NoSchedule}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata:
  name: probe
  labels: {app: probe}
spec:
  containers:
  - name: app
    image: app:1.0
    resources:
      requests: {cpu: 100m}
  nodeSelector: {pool: infra}
