name: podplan check
description: Fail if workloads cannot schedule, roll out, or survive the loss of a node or a zone.

inputs:
  manifests:
    description: The files or folders to apply, one on each line. Render a chart or a kustomization first.
    required: true
  cluster:
    description: The dumps or node groups that describe the cluster, one on each line. The default is four built-in nodes.
    default: ""
  namespace:
    description: The namespace of the objects that name none.
    default: ""
  rules:
    description: The rules to run, separated by commas. -NAME leaves one out. The default is all.
    default: ""
  fail-on:
    description: "The least severity that fails the step: note, warning, error or never."
    default: warning
  arguments:
    description: More arguments of podplan check, one on each line, such as --grow=general.
    default: ""
  sarif-file:
    description: A path at which to write the findings as SARIF too. The check then runs twice.
    default: ""

outputs:
  report:
    description: The path of the Markdown report, to post as a comment.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install podplan
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/podplan"
        "$RUNNER_TEMP/podplan/bin/python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Check the manifests
      id: check
      shell: bash
      # An expression in the script would be run as code, so each input comes through the environment.
      env:
        MANIFESTS: ${{ inputs.manifests }}
        CLUSTER: ${{ inputs.cluster }}
        NAMESPACE: ${{ inputs.namespace }}
        RULES: ${{ inputs.rules }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGUMENTS: ${{ inputs.arguments }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        # GitHub does not enforce `required`, and without manifests podplan would check the cluster alone.
        if [[ -z "${MANIFESTS//[[:space:]]/}" ]]; then
          echo "error: the input manifests is empty" >&2
          exit 2
        fi
        command=("$RUNNER_TEMP/podplan/bin/podplan" check --recursive)
        add_each_line() {
          while read -r line; do
            if [[ -n "$line" ]]; then command+=("$1$line"); fi
          done <<<"$2"
        }
        add_each_line --filename= "$MANIFESTS"
        add_each_line --cluster= "$CLUSTER"
        add_each_line --namespace= "$NAMESPACE"
        add_each_line --rules= "$RULES"
        add_each_line --fail-on= "$FAIL_ON"
        add_each_line "" "$ARGUMENTS"

        report="$(mktemp -d "$RUNNER_TEMP/podplan.XXXXXX")/report.md"
        status=0
        "${command[@]}" --output=markdown >"$report" || status=$?
        if [[ ! -s "$report" ]]; then
          printf '## podplan check could not run\n\nThe log of the step has the error.\n' >"$report"
        elif [[ -n "$SARIF_FILE" ]]; then
          "${command[@]}" --output=sarif --fail-on=never >"$SARIF_FILE" || status=$?
        fi
        tee -a "$GITHUB_STEP_SUMMARY" <"$report"
        echo "report=$report" >>"$GITHUB_OUTPUT"
        exit "$status"
