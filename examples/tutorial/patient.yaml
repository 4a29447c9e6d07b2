apiVersion: apps/v1
kind: Deployment
metadata:
  name: patient
spec:
  replicas: 3
  selector:
    matchLabels: {app: patient}
  template:
    metadata:
      labels: {app: patient}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      tolerations:
      - {key: repair, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
