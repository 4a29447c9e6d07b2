apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: '4', memory: 8Gi, pods: '110'}
