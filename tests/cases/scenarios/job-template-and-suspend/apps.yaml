apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  suspend: true
  template:
    metadata:
      labels: {app: held}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: started}
spec:
  template:
    metadata:
      labels: {app: started}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
