apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: clicks}
spec:
  taskManager:
    replicas: 3
    podTemplate:
      spec:
        containers:
        - name: flink-main-container
          resources:
            requests: {cpu: 500m, memory: 1Gi}
