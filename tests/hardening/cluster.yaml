# A small dump with one of nearly everything that podplan reads. Its tests spoil it field by field.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: n1
    uid: n1
    creationTimestamp: &then "2026-01-01T00:00:00Z"
    labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a, karpenter.sh/nodepool: main, size: "3"}
  spec:
    taints: [{key: spot, value: "yes", effect: PreferNoSchedule, timeAdded: *then}]
  status: &node
    allocatable: {cpu: "4", memory: 8Gi, pods: "12", nvidia.com/gpu: "1"}
    conditions: [{type: Ready, status: "True", lastHeartbeatTime: *then, lastTransitionTime: *then}]
    images: [{names: ["web:1"], sizeBytes: 500000000}]
    nodeInfo: {kubeletVersion: v1.34.3}
- apiVersion: v1
  kind: Node
  metadata:
    name: n2
    labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: b, eks.amazonaws.com/nodegroup: old, size: "2"}
  status: *node
- apiVersion: podplan.dev/v1
  kind: NodeGroup
  metadata: {name: spare}
  spec: {count: 1, max: 2, zones: [a], cpu: 2, memory: 4Gi, pods: 8, taints: ["spare=yes:NoSchedule"]}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: main}
  spec:
    weight: 10
    limits: {cpu: "12", memory: 64Gi}
    template:
      metadata: {labels: {size: "3"}}
      spec:
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
        taints: [{key: spot, value: "yes", effect: PreferNoSchedule}]
        requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [a, b]}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["9"]}
- apiVersion: kubescheduler.config.k8s.io/v1
  kind: KubeSchedulerConfiguration
  profiles:
  - schedulerName: default-scheduler
    plugins: {score: {enabled: [{name: ImageLocality, weight: 2}], disabled: [{name: TaintToleration}]}}
    pluginConfig:
    - name: NodeResourcesFit
      args:
        scoringStrategy:
          type: RequestedToCapacityRatio
          resources: [{name: cpu, weight: 2}, {name: memory, weight: 1}]
          requestedToCapacityRatio: {shape: [{utilization: 0, score: 0}, {utilization: 100, score: 10}]}
    - {name: InterPodAffinity, args: {hardPodAffinityWeight: 2}}
    - {name: DefaultPreemption, args: {minCandidateNodesPercentage: 10, minCandidateNodesAbsolute: 1}}
    - name: PodTopologySpread
      args:
        defaultingType: List
        defaultConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1000}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: boxed}, handler: box, overhead: {podFixed: {cpu: 10m}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    namespace: default
    uid: web
    generation: 1
    creationTimestamp: *then
    annotations: {deployment.kubernetes.io/revision: "1"}
  spec:
    replicas: 2
    minReadySeconds: 1
    progressDeadlineSeconds: 600
    revisionHistoryLimit: 2
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 1}}
    selector: &web {matchLabels: {app: web}}
    template: &web-template
      metadata: {labels: {app: web}}
      spec:
        terminationGracePeriodSeconds: 30
        containers: &containers
        - name: main
          image: web:1
          env: [{name: PASSWORD, value: hunter2}]
          resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 1Gi}}
        tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
        topologySpreadConstraints:
        - {maxSkew: 1, minDomains: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: *web}
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: size, operator: Gt, values: ["1"]}]}]
            preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 5, preference: {matchFields: [{key: metadata.name, operator: In, values: [n1]}]}}
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: *web}}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-1
    uid: web-1
    creationTimestamp: *then
    labels: {app: web}
    annotations: {deployment.kubernetes.io/revision: "1", deployment.kubernetes.io/max-replicas: "3"}
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]
  spec: {replicas: 2, selector: *web, template: *web-template}
  status: {replicas: 1, availableReplicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1-a
    uid: web-1-a
    creationTimestamp: *then
    labels: {app: web}
    annotations: {controller.kubernetes.io/pod-deletion-cost: "1"}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, uid: web-1, controller: true}]
  spec: {nodeName: n1, priority: 0, containers: *containers}
  status: &running
    phase: Running
    startTime: *then
    conditions: [{type: Ready, status: "True", lastTransitionTime: *then}]
    containerStatuses: [{name: main, restartCount: 1}]
- apiVersion: v1
  kind: Pod
  metadata:
    name: queue-0
    creationTimestamp: *then
    labels: {app: queue}
    ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: queue, uid: unseen, controller: true}]
  spec: {nodeName: n1, priority: 0, containers: [{name: main, image: queue, ports: [{containerPort: 80, hostPort: 80}]}]}
  status: *running
- apiVersion: v1
  kind: Pod
  metadata: {name: leaving, deletionTimestamp: "2026-01-01T00:00:30Z", deletionGracePeriodSeconds: 30}
  spec: {nodeName: n2, activeDeadlineSeconds: 100, containers: [{name: main, image: "web:1"}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: large, namespace: default, uid: large, creationTimestamp: *then}
  spec:
    priority: 1000
    nodeSelector: {size: "4"}
    containers: [{name: main, image: "web:1", resources: {requests: {cpu: "3"}}}]
- apiVersion: v1
  kind: Event
  metadata: {name: large.1, namespace: default}
  involvedObject: {kind: Pod, name: large, namespace: default, uid: large}
  reason: NotTriggerScaleUp
  message: "pod didn't trigger scale-up: 1 max node group size reached"
  source: {component: cluster-autoscaler}
  lastTimestamp: *then
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, creationTimestamp: *then}
  spec:
    replicas: 1
    ordinals: {start: 0}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}
    template:
      metadata: {labels: {app: db}}
      spec: {priorityClassName: high, runtimeClassName: boxed, containers: [{name: main, image: db}]}
    volumeClaimTemplates:
    - metadata: {name: data}
      spec: &claim {accessModes: [ReadWriteOnce], storageClassName: disk, resources: {requests: {storage: 1Gi}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}, spec: *claim}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: disk-1}
  spec:
    accessModes: [ReadWriteOnce]
    storageClassName: disk
    capacity: {storage: 2Gi}
    csi: {driver: disk.example.com, volumeHandle: one}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: size, operator: Exists}]}]}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: n1}, spec: {drivers: [{name: disk.example.com, nodeID: n1, allocatable: {count: 2}}]}}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec:
    updateStrategy: {rollingUpdate: {maxUnavailable: 1}}
    selector: {matchLabels: {app: agent}}
    template:
      metadata: {labels: {app: agent}}
      spec: {containers: [{name: main, image: agent, resources: {requests: {cpu: 10m}}}]}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: batch, creationTimestamp: *then}
  spec: &job
    parallelism: 1
    completions: 2
    completionMode: Indexed
    backoffLimit: 2
    activeDeadlineSeconds: 900
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
    template: {spec: {restartPolicy: Never, containers: [{name: main, image: batch}]}}
  status: {completedIndexes: "0", succeeded: 1, startTime: *then}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 * * *", jobTemplate: {spec: *job}}}
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  metadata: {name: canary}
  spec:
    replicas: 1
    selector: {matchLabels: {app: canary}}
    template: {metadata: {labels: {app: canary}}, spec: {containers: *containers}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web}
  spec: {minReplicas: 1, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 50%, selector: *web}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "40", requests.cpu: "30"}}, status: {used: {pods: "4"}}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [{type: Container, defaultRequest: {cpu: 100m}, min: {cpu: 1m}}]}}
- {apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: default}, stringData: {password: hunter2}, data: {key: aHVudGVyMg==}}
