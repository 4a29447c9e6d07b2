apiVersion: apps/v1
kind: Deployment
metadata:
  name: plain
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {app: plain}
  template:
    metadata:
      labels: {app: plain}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app: plain}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keyed
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {app: keyed}
  template:
    metadata:
      labels: {app: keyed}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app: keyed}
