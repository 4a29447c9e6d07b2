# Three nodes under the cluster autoscaler. One stays only for a pod that has no controller.
apiVersion: podplan.dev/v1
kind: NodeGroup
metadata: {name: general}
spec: {count: 3, min: 2, max: 10, price: 0.192, cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: database}
spec:
  nodeName: general-1
  containers:
  - {name: app, image: example.com/database:1, resources: {requests: {cpu: "3"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: search}
spec:
  nodeName: general-2
  containers:
  - {name: app, image: example.com/search:1, resources: {requests: {cpu: "3"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: debug}
spec:
  nodeName: general-3
  containers:
  - {name: shell, image: busybox, resources: {requests: {cpu: 100m}}}
