# podplan as a second scheduler. Build the image from deploy/Dockerfile; see docs/scheduler.md.
apiVersion: v1
kind: Namespace
metadata:
  name: podplan
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podplan-scheduler
  namespace: podplan
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podplan-scheduler
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/binding, events]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs:
  - get     # to learn whether a binding was made, if its answer was lost
  - delete  # to preempt
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podplan-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: podplan-scheduler
subjects:
- kind: ServiceAccount
  name: podplan-scheduler
  namespace: podplan
---
# Leader election. The Lease is always in kube-system, and is named podplan-scheduler-NAME after --name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podplan-scheduler
  namespace: kube-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]  # RBAC cannot limit this verb by name
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podplan-scheduler-podplan]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podplan-scheduler
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podplan-scheduler
subjects:
- kind: ServiceAccount
  name: podplan-scheduler
  namespace: podplan
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podplan-scheduler
  namespace: podplan
spec:
  replicas: 1  # any more stand by
  strategy:
    type: Recreate  # an older podplan may hold no Lease, so it must be gone before the new one starts
  selector:
    matchLabels:
      app.kubernetes.io/name: podplan-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: podplan-scheduler
    spec:
      serviceAccountName: podplan-scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: scheduler
        # A name under localhost is never pulled from a public registry, where it could be anyone's.
        image: localhost/podplan:0.1.0
        args: [scheduler, --live]
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
