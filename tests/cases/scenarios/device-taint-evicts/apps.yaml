apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: a100}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu
          count: 1
          selectors:
          - cel: {expression: 'device.attributes["gpu.example.com"].model == "a100"'}
      constraints: []
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: l4}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu
          count: 1
          selectors:
          - cel: {expression: 'device.attributes["gpu.example.com"].model == "l4"'}
      constraints: []
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: tolerant}
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu
          tolerations:
          - {key: hot, operator: Exists, effect: NoExecute}
          count: 1
          selectors:
          - cel: {expression: 'device.attributes["gpu.example.com"].model == "h100"'}
      constraints: []
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: train}
spec:
  selector:
    matchLabels: {app: train}
  template:
    metadata:
      labels: {app: train}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: a100}
  replicas: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: infer}
spec:
  selector:
    matchLabels: {app: infer}
  template:
    metadata:
      labels: {app: infer}
    spec:
      containers:
      - name: app
        image: app:1
        resources:
          requests: {cpu: 100m}
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: l4}
  replicas: 3
---
apiVersion: v1
kind: Pod
metadata:
  name: tolerant
  labels: {}
spec:
  containers:
  - name: app
    image: app:1
    resources:
      requests: {cpu: 100m}
  resourceClaims:
  - {name: gpu, resourceClaimTemplateName: tolerant}
