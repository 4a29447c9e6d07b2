apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorum
spec:
  replicas: 4
  selector:
    matchLabels: {app: quorum}
  template:
    metadata:
      labels: {app: quorum}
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
        minDomains: 3
        labelSelector:
          matchLabels: {app: quorum}
