apiVersion: v1
kind: Pod
metadata:
  name: equal-blue
spec:
  containers:
  - name: app
    image: app:1.0
  tolerations:
  - {key: team, operator: Equal, value: blue}
---
apiVersion: v1
kind: Pod
metadata:
  name: equal-red
spec:
  containers:
  - name: app
    image: app:1.0
  tolerations:
  - {key: team, operator: Equal, value: red}
---
apiVersion: v1
kind: Pod
metadata:
  name: exists
spec:
  containers:
  - name: app
    image: app:1.0
  tolerations:
  - {key: team, operator: Exists}
---
apiVersion: v1
kind: Pod
metadata:
  name: empty-key
spec:
  containers:
  - name: app
    image: app:1.0
  tolerations:
  - {operator: Exists}
