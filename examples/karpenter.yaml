# A small cluster under Karpenter. A pod that must not be disrupted keeps a node that is too large for it.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: apps}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}
---
apiVersion: v1
kind: Node
metadata:
  name: apps-1
  labels:
    karpenter.sh/nodepool: apps
    karpenter.sh/initialized: "true"
    karpenter.sh/capacity-type: on-demand
    node.kubernetes.io/instance-type: m6i.2xlarge
    topology.kubernetes.io/zone: eu-west-1a
status:
  capacity: {cpu: 8, memory: 30310Mi, pods: 58}
  allocatable: {cpu: 7910m, memory: 29317Mi, pods: 58}
---
apiVersion: v1
kind: Pod
metadata:
  name: export
  annotations: {karpenter.sh/do-not-disrupt: "true"}
spec:
  nodeName: apps-1
  containers: [{name: app, image: export, resources: {requests: {cpu: 1}}}]
status: {phase: Running}
