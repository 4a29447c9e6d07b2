apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata: {name: bare}
spec:
  containers:
  - name: app
    image: app:1
    resources:
      requests: {cpu: 100m}
---
apiVersion: batch/v1
kind: Job
metadata: {name: task}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {app: task}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow}
spec:
  replicas: 4
  minReadySeconds: 40
  selector:
    matchLabels: {app: slow}
  template:
    metadata:
      labels: {app: slow}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      nodeSelector: {kubernetes.io/hostname: a2}
