"""Jobs and CronJobs."""

import re

from podplan.admission.refusals import Faults
from podplan.admission.validation.metadata import check_selector
from podplan.admission.validation.pods import check_template
from podplan.admission.validation.workloads import MISMATCH, selects_template
from podplan.model.documents import Json, without

_NUMBERS = (
    "parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished",
    "backoffLimitPerIndex", "maxFailedIndexes",
)  # fmt: skip
_FIXED = ("completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy")
_MAX_INDEXED_PARALLELISM = 100_000
_MAX_CRON_JOB_NAME = 52
_DESCRIPTORS = r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)"
_CRON_FIELDS = (
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "sun mon tue wed thu fri sat"),
)


def check_job(job: Json, old: Json | None, faults: Faults) -> None:
    spec = job["spec"]
    _check_job_spec(spec, "spec", faults)
    if "selector" not in spec:
        faults.required("spec.selector")
    faults_before = len(faults)
    check_selector(spec.get("selector", {}), "spec.selector", faults)
    if len(faults) == faults_before and not selects_template(spec):
        faults.invalid("spec.template.metadata.labels", spec["template"]["metadata"].get("labels"), MISMATCH)
    if not spec["manualSelector"] and "selector" in spec:
        _check_generated_selector(job, faults)
    if old is not None:
        _check_job_update(spec, old, faults)


def _check_generated_selector(job: Json, faults: Faults) -> None:
    spec, name, uid = job["spec"], job["metadata"].get("name", ""), job["metadata"].get("uid", "")
    own = {"controller-uid": uid, "job-name": name}
    own |= {f"batch.kubernetes.io/{key}": value for key, value in own.items()}
    labels = spec["template"]["metadata"].get("labels", {})
    for key, value in own.items():
        if key not in labels:
            faults.required(f"spec.template.metadata.labels[{key}]", f"must be '{value}'")
        elif labels[key] != value:
            faults.invalid(f"spec.template.metadata.labels[{key}]", labels, f"must be '{value}'")
    if not selects_template({"selector": spec["selector"], "template": {"metadata": {"labels": own}}}):
        faults.invalid("spec.selector", spec["selector"], "`selector` not auto-generated")


def _check_job_spec(spec: Json, path: str, faults: Faults) -> None:
    faults.check_not_negative(spec, path, *_NUMBERS)
    faults.check_choice(f"{path}.completionMode", spec.get("completionMode"), ("NonIndexed", "Indexed"))
    if spec.get("completionMode") == "Indexed":
        if "completions" not in spec:
            faults.required(f"{path}.completions", "when completion mode is Indexed")
        if spec.get("parallelism", 1) > _MAX_INDEXED_PARALLELISM:
            rule = f"must be less than or equal to {_MAX_INDEXED_PARALLELISM} when completion mode is Indexed"
            faults.invalid(f"{path}.parallelism", spec["parallelism"], rule)
    else:
        for field in ("backoffLimitPerIndex", "maxFailedIndexes"):
            if field in spec:
                faults.invalid(f"{path}.{field}", spec[field], "requires indexed completion mode")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        faults.required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    replacements = ("Failed",) if "podFailurePolicy" in spec else ("Failed", "TerminatingOrFailed")
    faults.check_choice(f"{path}.podReplacementPolicy", spec.get("podReplacementPolicy"), replacements)
    check_template(spec["template"], f"{path}.template", faults)
    here, policy = f"{path}.template.spec.restartPolicy", spec["template"]["spec"]["restartPolicy"]
    if policy == "Always":
        faults.required(here, 'valid values: "OnFailure", "Never"')
    elif policy == "OnFailure" and "podFailurePolicy" in spec:
        faults.invalid(here, policy, 'only "Never" is supported when podFailurePolicy is specified')
    else:
        faults.check_choice(here, policy, ("OnFailure", "Never"))


def _check_job_update(spec: Json, old: Json, faults: Faults) -> None:
    before = old["spec"]
    if spec["completionMode"] != "Indexed":
        faults.check_unchanged(spec, before, "spec", "completions")
    elif spec.get("completions") not in (before.get("completions"), spec["parallelism"], None):
        faults.invalid("spec.completions", spec["completions"], "can only be modified in tandem with spec.parallelism")
    faults.check_unchanged(spec, before, "spec", "selector")
    never_started = before["suspend"] and "startTime" not in old.get("status", {})
    template, was = (_less_placement(one["template"]) if never_started else one["template"] for one in (spec, before))
    if template != was:
        faults.invalid("spec.template", {}, "field is immutable")  # kube-apiserver repeats it, environment and all
    faults.check_unchanged(spec, before, "spec", *_FIXED)


def _less_placement(template: Json) -> Json:
    """What stays fixed even while a Job waits to start."""
    spec = without(template["spec"], "nodeSelector", "tolerations", "schedulingGates")
    return spec | {"affinity": without(spec.get("affinity", {}), "nodeAffinity")}


def check_cron_job(cron_job: Json, old: Json | None, faults: Faults) -> None:
    spec, name = cron_job["spec"], cron_job["metadata"].get("name", "")
    if not spec["schedule"]:
        faults.required("spec.schedule")
    elif complaint := _schedule_complaint(spec["schedule"]):
        faults.invalid("spec.schedule", spec["schedule"], complaint)
    faults.check_not_negative(spec, "spec", "startingDeadlineSeconds")
    faults.check_choice("spec.concurrencyPolicy", spec["concurrencyPolicy"], ("Allow", "Forbid", "Replace"))
    job, path = spec["jobTemplate"]["spec"], "spec.jobTemplate.spec"
    _check_job_spec(job, path, faults)
    if "selector" in job:
        faults.invalid(f"{path}.selector", job["selector"], "`selector` will be auto-generated")
    if job.get("manualSelector"):
        faults.unsupported(f"{path}.manualSelector", True, ("nil", "false"))
    faults.check_not_negative(spec, "spec", "successfulJobsHistoryLimit", "failedJobsHistoryLimit")
    if old is None and len(name) > _MAX_CRON_JOB_NAME:
        faults.invalid("metadata.name", name, f"must be no more than {_MAX_CRON_JOB_NAME} characters")


def _schedule_complaint(schedule: str) -> str | None:
    if "TZ" in schedule:
        return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
    if schedule.startswith("@"):
        return None if re.fullmatch(_DESCRIPTORS, schedule) else f"unrecognized descriptor: {schedule}"
    fields = schedule.split()
    if len(fields) != len(_CRON_FIELDS):
        return f"expected exactly 5 fields, found {len(fields)}: [{' '.join(fields)}]"
    ranges = [(part, *rules) for field, rules in zip(fields, _CRON_FIELDS, strict=True) for part in field.split(",")]
    return next(filter(None, (_range_complaint(*arguments) for arguments in ranges if arguments[0])), None)


def _range_complaint(text: str, least: int, most: int, words: str) -> str | None:
    """One of `5`, `1-5`, `mon-fri`, `*/15`."""
    span, slash, step = text.partition("/")
    named = {word: str(number) for number, word in enumerate(words.split(), least)}
    ends = [str(least), str(most)] if span in ("*", "?") else [named.get(e.lower(), e) for e in span.split("-", 1)]
    for number in [*ends, step] if slash else ends:
        if not re.fullmatch(r"\+?[0-9]{1,18}", number):
            return f'failed to parse int from {number}: strconv.Atoi: parsing "{number}": invalid syntax'
    start, end = int(ends[0]), most if slash and len(ends) == 1 else int(ends[-1])
    if start < least:
        return f"beginning of range ({start}) below minimum ({least}): {text}"
    if end > most:
        return f"end of range ({end}) above maximum ({most}): {text}"
    if start > end:
        return f"beginning of range ({start}) beyond end of range ({end}): {text}"
    return f"step of range should be a positive number: {text}" if slash and not int(step) else None
