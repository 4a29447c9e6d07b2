apiVersion: batch/v1
kind: Job
metadata: {name: patient}
spec:
  template:
    metadata:
      labels: {app: patient}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: a1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: brittle}
spec:
  backoffLimit: 1
  parallelism: 2
  template:
    metadata:
      labels: {app: brittle}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: a1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 3
  template:
    metadata:
      labels: {app: indexed}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: a1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: wide}
spec:
  parallelism: 4
  completions: 9
  backoffLimit: 0
  template:
    metadata:
      labels: {app: wide}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: a2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: held}
spec:
  suspend: true
  parallelism: 2
  backoffLimit: 0
  template:
    metadata:
      labels: {app: held}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      restartPolicy: Never
      nodeSelector: {kubernetes.io/hostname: a2}
