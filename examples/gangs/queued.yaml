# Two Jobs of 4 cpu each, in a Kueue queue that has 6.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: default
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: research
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - name: default
      resources:
      - {name: cpu, nominalQuota: 6}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: team
spec:
  clusterQueue: research
---
apiVersion: batch/v1
kind: Job
metadata:
  name: first
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: example.com/train:1
        resources:
          requests:
            cpu: "2"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: second
  labels:
    kueue.x-k8s.io/queue-name: team
spec:
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: example.com/train:1
        resources:
          requests:
            cpu: "2"
