apiVersion: apps/v1
kind: DaemonSet
metadata: {name: surging}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 2, maxUnavailable: 0}
  selector:
    matchLabels: {app: surging}
  template:
    metadata:
      labels: {app: surging}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: halves}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 50%}
  selector:
    matchLabels: {app: halves}
  template:
    metadata:
      labels: {app: halves}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: on-delete}
spec:
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: on-delete}
  template:
    metadata:
      labels: {app: on-delete}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      nodeSelector: {logs: 'on'}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: host-port}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app: host-port}
  template:
    metadata:
      labels: {app: host-port}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
        ports:
        - {containerPort: 9100, hostPort: 9100}
