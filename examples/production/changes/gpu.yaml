# It needs no toleration: EKS adds one to any pod that asks for a GPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inference
  namespace: ml
spec:
  replicas: 2
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference}
    spec:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: inference}
      containers:
      - name: app
        image: example.com/inference:1.0
        resources:
          requests: {cpu: 2, memory: 8Gi}
          limits: {nvidia.com/gpu: 1}
