about: >-
  A Job's four pods belong to a PodGroup with minMember 4 where three fit, and place starts three without a word about
  the group.
because: >-
  The coscheduling plugin binds none of a group's pods until minMember of them have a node (scheduler-plugins, pkg/coscheduling/README.md
  and apis/scheduling/v1alpha1/types.go).
run: place -c cluster.yaml -f app.yaml -o json
expect:
- code == 1 and len(out["pods"]) == 4 and not any(p["node"] for p in out["pods"])
- not out["warnings"]
