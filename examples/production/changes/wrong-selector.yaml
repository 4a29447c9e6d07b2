# No pool has this label, so no new node can help.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reviews
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: reviews}
  template:
    metadata:
      labels: {app: reviews}
    spec:
      nodeSelector: {disk: nvme}
      containers:
      - name: app
        image: example.com/reviews:1.0
        resources:
          requests: {cpu: 200m, memory: 256Mi}
