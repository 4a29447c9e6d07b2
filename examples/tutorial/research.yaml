apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: research-gpu
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.example.com
          tolerations:
          - {key: team, value: research, effect: NoSchedule}
---
apiVersion: v1
kind: Pod
metadata:
  name: research
spec:
  containers:
  - name: app
    image: app:1.0
    resources:
      requests: {cpu: 100m, memory: 64Mi}
      claims: [{name: gpu}]
  resourceClaims:
  - {name: gpu, resourceClaimTemplateName: research-gpu}
