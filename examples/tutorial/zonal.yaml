apiVersion: apps/v1
kind: Deployment
metadata:
  name: zonal
spec:
  replicas: 8
  selector:
    matchLabels: {app: zonal}
  template:
    metadata:
      labels: {app: zonal}
    spec:
      containers:
      - name: app
        image: app:1.0
        resources:
          requests: {cpu: 100m, memory: 64Mi}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels: {app: zonal}
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app: zonal}
