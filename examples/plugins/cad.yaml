# Four licensed pods, for the three workers of the built-in cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cad
spec:
  replicas: 4
  selector:
    matchLabels: {app: cad}
  template:
    metadata:
      labels: {app: cad, licence: cad}
    spec:
      containers:
        - name: cad
          image: cad:1.0
          resources:
            requests: {cpu: 500m}
