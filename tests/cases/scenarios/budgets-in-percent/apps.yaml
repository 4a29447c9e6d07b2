apiVersion: apps/v1
kind: Deployment
metadata: {name: least}
spec:
  replicas: 7
  selector:
    matchLabels: {app: least}
  template:
    metadata:
      labels: {app: least}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: least}
spec:
  selector:
    matchLabels: {app: least}
  minAvailable: 50%
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: most}
spec:
  replicas: 7
  selector:
    matchLabels: {app: most}
  template:
    metadata:
      labels: {app: most}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: most}
spec:
  selector:
    matchLabels: {app: most}
  maxUnavailable: 30%
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: count}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: count}
  template:
    metadata:
      labels: {app: count}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: count}
spec:
  selector:
    matchLabels: {app: count}
  minAvailable: 2
---
apiVersion: v1
kind: Pod
metadata:
  name: one
  labels: {app: bare}
spec:
  containers:
  - name: app
    image: app:1
    resources:
      requests: {cpu: 100m}
---
apiVersion: v1
kind: Pod
metadata:
  name: two
  labels: {app: bare}
spec:
  containers:
  - name: app
    image: app:1
    resources:
      requests: {cpu: 100m}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bare}
spec:
  selector:
    matchLabels: {app: bare}
  maxUnavailable: 1
