apiVersion: v1
kind: Pod
metadata:
  name: copied
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: gone, uid: 0b9e7c52-0000-4000-8000-000000000001}
spec:
  containers:
  - {name: app, image: 'app:1.0'}
---
apiVersion: v1
kind: Pod
metadata: {name: legacy}
spec:
  nodeSelector: {beta.kubernetes.io/os: linux}
  containers:
  - {name: app, image: 'app:1.0'}
---
apiVersion: v1
kind: Pod
metadata: {name: later}
spec:
  nodeSelector: {beta.kubernetes.io/arch: arm64}
  containers:
  - {name: app, image: 'app:1.0'}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: 'app:1.0'}
