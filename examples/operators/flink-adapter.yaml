apiVersion: podplan.dev/v1
kind: WorkloadAdapter
metadata: {name: flink}
spec:
  group: flink.apache.org
  kind: FlinkDeployment
  pods:
  - name: taskmanager
    replicas: .spec.taskManager.replicas
    template: .spec.taskManager.podTemplate
