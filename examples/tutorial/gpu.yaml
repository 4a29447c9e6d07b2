apiVersion: apps/v1
kind: Deployment
metadata:
  name: both-halves
spec:
  replicas: 3
  selector:
    matchLabels: {app: both-halves}
  template:
    metadata:
      labels: {app: both-halves}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      nodeSelector: {gpu: "true"}
      tolerations:
      - {key: gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-selector
spec:
  replicas: 3
  selector:
    matchLabels: {app: no-selector}
  template:
    metadata:
      labels: {app: no-selector}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      tolerations:
      - {key: gpu, operator: Exists, effect: NoSchedule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: no-toleration
spec:
  replicas: 3
  selector:
    matchLabels: {app: no-toleration}
  template:
    metadata:
      labels: {app: no-toleration}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      nodeSelector: {gpu: "true"}
