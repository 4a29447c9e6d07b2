# Six nodes in three zones, for app.yaml: podplan serve -c examples/shop/nodes.yaml -f examples/shop/app.yaml
apiVersion: podplan.dev/v1
kind: NodeGroup
metadata: {name: general}
spec: {count: 6, zones: [zone-a, zone-b, zone-c], cpu: 4, memory: 16Gi, price: 0.19}
