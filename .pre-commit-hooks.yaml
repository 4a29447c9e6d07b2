- id: podplan-check
  name: podplan check
  description: Fail if workloads cannot schedule, roll out, be drained or survive a lost node. Name yours in `args`.
  entry: podplan check
  language: python
  types_or: [yaml, json]
  # Workloads are judged together with their budgets and neighbours, so all are read whichever file has changed.
  pass_filenames: false
  args: [--recursive, --filename, k8s]
