# The one old pod holds the port that the new one needs.
# then kubectl set image deployment edge app=app:2.0
apiVersion: v1
kind: Node
metadata:
  name: worker
  labels: {kubernetes.io/hostname: worker}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge}
spec:
  replicas: 1
  selector:
    matchLabels: {app: edge}
  template:
    metadata:
      labels: {app: edge}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m}
        ports:
        - {containerPort: 80, hostPort: 80}
