"""Validates Jobs and CronJobs."""

import re

from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.metadata import check_selector
from podplan.admission.validation.pods import check_template
from podplan.admission.validation.workloads import SELECTOR_MISMATCH, selects_template
from podplan.model.documents import Json, without

_NON_NEGATIVE_FIELDS = (
    "parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished",
    "backoffLimitPerIndex", "maxFailedIndexes",
)  # fmt: skip
_IMMUTABLE_FIELDS = ("completionMode", "podFailurePolicy", "backoffLimitPerIndex", "managedBy", "successPolicy")
_MAX_INDEXED_PARALLELISM = 100_000
_MAX_CRON_JOB_NAME = 52
_DESCRIPTORS = r"@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)"
# For minute, hour, day, month and weekday: the minimum, the maximum, and the names of the values.
_CRON_FIELDS = (
    (0, 59, ""),
    (0, 23, ""),
    (1, 31, ""),
    (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    (0, 6, "sun mon tue wed thu fri sat"),
)


def check_job(job: Json, old: Json | None, errors: FieldErrors) -> None:
    spec = job["spec"]
    _check_job_spec(spec, "spec", errors)
    if "selector" not in spec:
        errors.required("spec.selector")
    errors_before = len(errors)
    check_selector(spec.get("selector", {}), "spec.selector", errors)
    if len(errors) == errors_before and not selects_template(spec):
        errors.invalid("spec.template.metadata.labels", spec["template"]["metadata"].get("labels"), SELECTOR_MISMATCH)
    if not spec["manualSelector"] and "selector" in spec:
        _check_generated_selector(job, errors)
    if old is not None:
        _check_job_update(spec, old, errors)


def _check_generated_selector(job: Json, errors: FieldErrors) -> None:
    """Check that a Job without `manualSelector` has the selector and labels that the API server generates."""
    spec, name, uid = job["spec"], job["metadata"].get("name", ""), job["metadata"].get("uid", "")
    generated = {"controller-uid": uid, "job-name": name}
    generated |= {f"batch.kubernetes.io/{key}": value for key, value in generated.items()}
    labels = spec["template"]["metadata"].get("labels", {})
    for key, value in generated.items():
        if key not in labels:
            errors.required(f"spec.template.metadata.labels[{key}]", f"must be '{value}'")
        elif labels[key] != value:
            errors.invalid(f"spec.template.metadata.labels[{key}]", labels, f"must be '{value}'")
    if not selects_template({"selector": spec["selector"], "template": {"metadata": {"labels": generated}}}):
        errors.invalid("spec.selector", spec["selector"], "`selector` not auto-generated")


def _check_job_spec(spec: Json, path: str, errors: FieldErrors) -> None:
    errors.check_not_negative(spec, path, *_NON_NEGATIVE_FIELDS)
    errors.check_choice(f"{path}.completionMode", spec.get("completionMode"), ("NonIndexed", "Indexed"))
    if spec.get("completionMode") == "Indexed":
        if "completions" not in spec:
            errors.required(f"{path}.completions", "when completion mode is Indexed")
        if spec.get("parallelism", 1) > _MAX_INDEXED_PARALLELISM:
            rule = f"must be less than or equal to {_MAX_INDEXED_PARALLELISM} when completion mode is Indexed"
            errors.invalid(f"{path}.parallelism", spec["parallelism"], rule)
    else:
        for field in ("backoffLimitPerIndex", "maxFailedIndexes"):
            if field in spec:
                errors.invalid(f"{path}.{field}", spec[field], "requires indexed completion mode")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        errors.required(f"{path}.backoffLimitPerIndex", "when maxFailedIndexes is specified")
    replacements = ("Failed",) if "podFailurePolicy" in spec else ("Failed", "TerminatingOrFailed")
    errors.check_choice(f"{path}.podReplacementPolicy", spec.get("podReplacementPolicy"), replacements)
    check_template(spec["template"], f"{path}.template", errors)
    here, policy = f"{path}.template.spec.restartPolicy", spec["template"]["spec"]["restartPolicy"]
    if policy == "Always":
        errors.required(here, 'valid values: "OnFailure", "Never"')
    elif policy == "OnFailure" and "podFailurePolicy" in spec:
        errors.invalid(here, policy, 'only "Never" is supported when podFailurePolicy is specified')
    else:
        errors.check_choice(here, policy, ("OnFailure", "Never"))


def _check_job_update(spec: Json, old: Json, errors: FieldErrors) -> None:
    old_spec = old["spec"]
    if spec["completionMode"] != "Indexed":
        errors.check_unchanged(spec, old_spec, "spec", "completions")
    elif spec.get("completions") not in (old_spec.get("completions"), spec["parallelism"], None):
        errors.invalid("spec.completions", spec["completions"], "can only be modified in tandem with spec.parallelism")
    errors.check_unchanged(spec, old_spec, "spec", "selector")
    never_started = old_spec["suspend"] and "startTime" not in old.get("status", {})
    template, old_template = spec["template"], old_spec["template"]
    if never_started:
        template, old_template = _without_scheduling_directives(template), _without_scheduling_directives(old_template)
    if template != old_template:
        # kube-apiserver shows the whole template here, but its environment may hold secrets.
        errors.invalid("spec.template", {}, "field is immutable")
    errors.check_unchanged(spec, old_spec, "spec", *_IMMUTABLE_FIELDS)


def _without_scheduling_directives(template: Json) -> Json:
    """Return the part of a template that is immutable even in a suspended Job that has never started."""
    spec = without(template["spec"], "nodeSelector", "tolerations", "schedulingGates")
    return spec | {"affinity": without(spec.get("affinity", {}), "nodeAffinity")}


def check_cron_job(cron_job: Json, old: Json | None, errors: FieldErrors) -> None:
    spec, name = cron_job["spec"], cron_job["metadata"].get("name", "")
    if not spec["schedule"]:
        errors.required("spec.schedule")
    elif message := _schedule_error(spec["schedule"]):
        errors.invalid("spec.schedule", spec["schedule"], message)
    errors.check_not_negative(spec, "spec", "startingDeadlineSeconds")
    errors.check_choice("spec.concurrencyPolicy", spec["concurrencyPolicy"], ("Allow", "Forbid", "Replace"))
    job, path = spec["jobTemplate"]["spec"], "spec.jobTemplate.spec"
    _check_job_spec(job, path, errors)
    if "selector" in job:
        errors.invalid(f"{path}.selector", job["selector"], "`selector` will be auto-generated")
    if job.get("manualSelector"):
        errors.unsupported(f"{path}.manualSelector", True, ("nil", "false"))
    errors.check_not_negative(spec, "spec", "successfulJobsHistoryLimit", "failedJobsHistoryLimit")
    if old is None and len(name) > _MAX_CRON_JOB_NAME:
        errors.invalid("metadata.name", name, f"must be no more than {_MAX_CRON_JOB_NAME} characters")


def _schedule_error(schedule: str) -> str | None:
    """Return what is wrong with a cron schedule, if anything."""
    if "TZ" in schedule:
        return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
    if schedule.startswith("@"):
        return None if re.fullmatch(_DESCRIPTORS, schedule) else f"unrecognized descriptor: {schedule}"
    fields = schedule.split()
    if len(fields) != len(_CRON_FIELDS):
        return f"expected exactly 5 fields, found {len(fields)}: [{' '.join(fields)}]"
    for field, (least, most, words) in zip(fields, _CRON_FIELDS, strict=True):
        for part in field.split(","):
            if part and (message := _range_error(part, least, most, words)):
                return message
    return None


def _range_error(text: str, least: int, most: int, words: str) -> str | None:
    """Return what is wrong with one range of a cron field, such as `5`, `1-5`, `mon-fri` or `*/15`."""
    span, slash, step = text.partition("/")
    named = {word: str(number) for number, word in enumerate(words.split(), least)}
    if span in ("*", "?"):
        span = f"{least}-{most}"
    ends = [named.get(end.lower(), end) for end in span.split("-", 1)]
    numbers = [*ends, step] if slash else ends
    for number in numbers:
        if not re.fullmatch(r"\+?[0-9]{1,18}", number):
            return f'failed to parse int from {number}: strconv.Atoi: parsing "{number}": invalid syntax'
    start, end = int(ends[0]), int(ends[-1])
    if slash and len(ends) == 1:  # `5/15` means from 5 on
        end = most
    if start < least:
        return f"beginning of range ({start}) below minimum ({least}): {text}"
    if end > most:
        return f"end of range ({end}) above maximum ({most}): {text}"
    if start > end:
        return f"beginning of range ({start}) beyond end of range ({end}): {text}"
    return f"step of range should be a positive number: {text}" if slash and not int(step) else None
