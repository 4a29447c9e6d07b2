# It runs, by taking the room of workers that then have nowhere to go.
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
      priorityClassName: urgent
      nodeSelector: {eks.amazonaws.com/nodegroup: spot}
      tolerations:
      - {key: spot, operator: Exists}
      containers:
      - name: app
        image: example.com/encoder:1.0
        resources:
          requests: {cpu: 1500m, memory: 4Gi}
