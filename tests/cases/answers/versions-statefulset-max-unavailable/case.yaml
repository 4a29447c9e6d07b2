about: >-
  On 1.37 a StatefulSet of six with maxUnavailable 3 is restarted, and podplan drops the field without a word and shows
  five ready throughout.
because: >-
  MaxUnavailableStatefulSet is on by default in 1.37, so three pods go down together (kubernetes, pkg/features/kube_features.go).
run: what-if -c cluster.yaml -f app.yaml --startup-time 30s 'wait 5m' 'rollout restart statefulset/db' -o json
expect:
- >-
  any(a["workload"] == "StatefulSet/db" and 3 in [n for t, n in a["ready"] if t >= 300] for a in out["availability"])
