# Every name has "acme" in it, and everything secret has "PLANTED".
apiVersion: v1
kind: Namespace
metadata:
  name: acme-shop
  annotations: {acme.example/owner: PLANTED}
---
apiVersion: v1
kind: Secret
metadata: {name: acme-keys, namespace: acme-shop}
stringData: {password: PLANTED}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: acme-web
  namespace: acme-shop
  annotations: {acme.example/token: PLANTED}
spec:
  replicas: 3
  selector: {matchLabels: {acme.example/app: acme-web}}
  template:
    metadata:
      labels: {acme.example/app: acme-web}
      annotations: {checksum/config: PLANTED-checksum}
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: acme.example/iops, operator: Gt, values: ["20000000"]}]
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {acme.example/app: acme-web}}}
      containers:
      - name: acme
        image: 123456789012.acme.example/web
        command: [serve, --password=PLANTED]
        args: [PLANTED-argument]
        env:
        - {name: PLANTED_PASSWORD, value: PLANTED-value}
        - {name: EMPTY, value: ""}
        - {name: KEY, valueFrom: {secretKeyRef: {name: acme-keys, key: PLANTED}}}
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        readinessProbe:
          httpGet: {port: 80, path: "/ready?token=PLANTED", httpHeaders: [{name: Authorization, value: PLANTED}]}
        livenessProbe: {exec: {command: [check, PLANTED]}}
        resources: {requests: {cpu: 500m, memory: "1073741824"}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: acme-db, namespace: acme-shop}
spec:
  replicas: 2
  serviceName: acme-db
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: acme-db}}
  template:
    metadata: {labels: {app: acme-db}}
    spec:
      containers:
      - name: acme
        image: acme/db:1
        env: [{name: PASSWORD, value: PLANTED-value}]
        volumeMounts: [{name: acme-data, mountPath: /acme}]
  volumeClaimTemplates:
  - metadata: {name: acme-data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: acme-disks, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: acme-disk
  labels: {topology.kubernetes.io/zone: acme-east}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: acme-disks
  claimRef: {namespace: acme-shop, name: acme-data-acme-db-0}
  mountOptions: [password=PLANTED]
  csi: {driver: disk.acme.example, volumeHandle: acme-1, volumeAttributes: {key: PLANTED}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: acme-agent, namespace: acme-shop}
spec:
  selector: {matchLabels: {app: acme-agent}}
  template:
    metadata: {labels: {app: acme-agent}}
    spec:
      tolerations: [{key: acme.example/team, value: acme-ml}]
      containers: [{name: acme, image: "acme/agent:1", env: [{name: TOKEN, value: PLANTED-value}]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: acme-import, namespace: acme-shop}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: acme
        image: acme/import:1
        env: [{name: TOKEN, value: PLANTED-value}]
        resources: {limits: {acme.example/chip: "1"}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: acme-report, namespace: acme-shop}
spec:
  schedule: 0 3 * * MON
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: acme, image: "acme/report:1", env: [{name: TOKEN, value: PLANTED-value}]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: acme-web, namespace: acme-shop}
spec:
  maxUnavailable: 50%
  selector: {matchLabels: {acme.example/app: acme-web}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: acme-web, namespace: acme-shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: acme-web}
  maxReplicas: 5
