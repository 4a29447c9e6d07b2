# The least that --live and `podplan snapshot` need. Bind it to whoever runs them:
#   kubectl create clusterrolebinding podplan-reader --clusterrole=podplan-reader --user=NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podplan-reader
rules:
- apiGroups: [""]
  resources:
  - events
  - limitranges
  - namespaces
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  - pods
  - replicationcontrollers
  - resourcequotas
  - serviceaccounts
  - services
  verbs: [list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander, cluster-autoscaler-status, descheduler, descheduler-policy-configmap]
  verbs: [get]
- apiGroups: [apps]
  resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
# Asked for only where they are installed. Add any other custom kind that owns pods or workloads.
- apiGroups: [karpenter.sh]
  resources: [nodeclaims, nodepools]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [podgroups, workloads]
  verbs: [list]
- apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [list]
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, localqueues, resourceflavors, workloadpriorityclasses]
  verbs: [list]
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list]
- apiGroups: [monitoring.coreos.com]
  resources: [alertmanagers, prometheuses]
  verbs: [list]
- apiGroups: [postgresql.cnpg.io]
  resources: [clusters]
  verbs: [list]
- apiGroups: [kafka.strimzi.io]
  resources: [kafkanodepools, kafkas]
  verbs: [list]
- apiGroups: [core.strimzi.io]
  resources: [strimzipodsets]
  verbs: [list]
- apiGroups: [elasticsearch.k8s.elastic.co]
  resources: [elasticsearches]
  verbs: [list]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [list]
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: [list]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [list]
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: [list]
