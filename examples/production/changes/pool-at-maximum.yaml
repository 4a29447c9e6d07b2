# The spot pool may grow by three nodes, and this needs four.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: encoder
  namespace: batch
spec:
  replicas: 8
  selector:
    matchLabels: {app: encoder}
  template:
    metadata:
      labels: {app: encoder}
    spec:
      nodeSelector: {eks.amazonaws.com/nodegroup: spot}
      tolerations:
      - {key: spot, operator: Exists}
      containers:
      - name: app
        image: example.com/encoder:1.0
        resources:
          requests: {cpu: 1500m, memory: 4Gi}
