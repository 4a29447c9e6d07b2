apiVersion: apps/v1
kind: Deployment
metadata:
  name: blue
spec:
  replicas: 3
  selector:
    matchLabels: {app: blue}
  template:
    metadata:
      labels: {app: blue}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      tolerations:
      - {key: team, value: blue, effect: NoSchedule}
      - {key: team, value: blue, effect: NoExecute}
