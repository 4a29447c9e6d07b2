# Zone c holds one pod, so the others stop at two.
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: worker2
  labels: {kubernetes.io/hostname: worker2, topology.kubernetes.io/zone: b}
status:
  allocatable: {cpu: '8', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: worker3
  labels: {kubernetes.io/hostname: worker3, topology.kubernetes.io/zone: c}
status:
  allocatable: {cpu: '1', memory: 16Gi, pods: '110'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 7
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: '1'}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: web}
