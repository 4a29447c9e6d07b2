apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 1
  template:
    metadata:
      labels: {app: once}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: strict}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 0
  maxFailedIndexes: 0
  template:
    metadata:
      labels: {app: strict}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: never}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels: {app: never}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
