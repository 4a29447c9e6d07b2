about: >-
  A Job of 12 cpu goes to a Kueue queue whose quota is 9, and place starts three of its four pods without a word about
  the queue.
because: >-
  Kueue suspends a Job that names a queue and lets it start only when the quota covers all of its pods (kueue, site/content/en/docs/tasks/run/jobs.md).
run: place -c cluster.yaml -f app.yaml -o json
expect:
- code == 1 and not out["pods"] and "quota" in out["refused"][0]["message"]
- not out["warnings"]
