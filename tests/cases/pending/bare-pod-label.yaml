# A bare pod's selector cannot be changed, so a node must get the label.
apiVersion: v1
kind: Node
metadata:
  name: control-plane
  labels: {kubernetes.io/hostname: control-plane, node-role.kubernetes.io/control-plane: ''}
spec:
  taints:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker}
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
  nodeSelector: {disk: ssd}
