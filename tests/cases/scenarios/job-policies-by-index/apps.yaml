apiVersion: batch/v1
kind: Job
metadata: {name: drops}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 5
  podFailurePolicy:
    rules:
    - action: FailIndex
      onPodConditions:
      - {type: DisruptionTarget}
  template:
    metadata:
      labels: {app: drops}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: ignores}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 0
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - {type: DisruptionTarget}
  template:
    metadata:
      labels: {app: ignores}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: capped}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 5
  backoffLimit: 1
  template:
    metadata:
      labels: {app: capped}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
---
apiVersion: batch/v1
kind: Job
metadata: {name: retries}
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 2
  backoffLimitPerIndex: 1
  template:
    metadata:
      labels: {app: retries}
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: 'app:1.0'}
