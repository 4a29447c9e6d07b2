"""The deschedulers that a cluster runs, each with its policy and its schedule."""

from datetime import UTC, datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from podplan.autoscaling import cron
from podplan.autoscaling.descheduler import POLICY_KIND
from podplan.autoscaling.descheduler.args import seconds_of
from podplan.autoscaling.descheduler.policy import DeschedulerPolicy, parse_policy, read_policy
from podplan.cluster.owners import pods_under
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.words import span
from podplan.model.workloads import CronJob, Deployment
from podplan.readers.descheduler import DeschedulerCommand, command_of
from podplan.readers.quoting import printable
from podplan.readers.source_map import Location

DEFAULT_SECONDS = 120
"""The interval of a policy that is given alone, as the descheduler's Helm chart schedules it."""
_RESTART_SECONDS = 300
"""With no interval the descheduler exits after a pass, and the kubelet's back-off grows to this."""


class Interval(NamedTuple):
    """A pass every so many seconds, counted from `since`."""

    seconds: float
    since: datetime

    def next_pass(self, plane: ControlPlane) -> datetime | None:
        """Return the time of the first pass that is not in the past."""
        return plane.after((self.since - plane.now).total_seconds() % self.seconds)

    def __str__(self) -> str:
        return f"every {span(self.seconds)}"


class Cron(NamedTuple):
    """A CronJob's schedule."""

    expression: str
    zone: tzinfo

    def next_pass(self, plane: ControlPlane) -> datetime | None:
        return cron.next_time(self.expression, plane.after(-0.001).astimezone(self.zone))

    def __str__(self) -> str:
        return f"on its schedule ({self.expression})"


class Installation(NamedTuple):
    """A descheduler that runs."""

    policy: DeschedulerPolicy
    schedule: Interval | Cron
    workload: Ref | None = None
    """Its CronJob or Deployment. A policy that is only being tried has none, and no ConfigMap."""
    config_map: Ref | None = None
    key: str = ""
    """The ConfigMap's key that holds the policy."""

    def is_up(self, plane: ControlPlane) -> bool:
        """Return False for a Deployment that has no ready pod."""
        workload = plane.store.find(*self.workload) if self.workload else None
        if not isinstance(workload, Deployment):
            return True
        return any(pod.active and pod.status.ready for pod in pods_under(plane.store, workload))


def policy_alone(plane: ControlPlane, policy: DeschedulerPolicy) -> Installation:
    """Return a descheduler for a policy that has none. Raise InputError if it would not start."""
    policy.check_priorities(plane)
    return Installation(policy, Interval(DEFAULT_SECONDS, plane.began))


def _seconds(text: str) -> float:
    seconds = seconds_of(text)
    if seconds is None:
        raise InputError("its interval is not a length of time, such as 5m or 24h")
    return seconds


def _schedule(plane: ControlPlane, workload: Object, command: DeschedulerCommand) -> Interval | Cron:
    created = workload.metadata.creation_timestamp or plane.began
    interval = _seconds(command.interval or "0")
    if interval > 0 or not isinstance(workload, CronJob):  # with an interval, a CronJob's first Job never ends
        starts = (pod.status.started_at for pod in pods_under(plane.store, workload) if pod.active)
        since = max(filter(None, starts), default=created)
        return Interval(max(interval or _RESTART_SECONDS, 1), since)
    spec = render(plane, workload)["spec"]
    written = str(spec.get("schedule")).strip()
    if written.startswith("@every "):
        return Interval(max(_seconds(written.removeprefix("@every ")), 1), created)
    try:
        schedule = Cron(written, ZoneInfo(str(spec["timeZone"])) if spec.get("timeZone") else UTC)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError("its time zone is not known") from None
    if schedule.next_pass(plane) is None:
        raise InputError("its schedule cannot be read")
    return schedule


def _installation(plane: ControlPlane, workload: Object, command: DeschedulerCommand) -> Installation:
    for name, key in command.policy_files:
        config_map = plane.store.find("ConfigMap", workload.namespace, name)
        if config_map is None and workload.namespace == "default":  # one that was written by hand may name none
            config_map = plane.store.find("ConfigMap", "", name)
        data = render(plane, config_map).get("data") if config_map else None
        text = data.get(key) if isinstance(data, dict) else None
        if config_map and isinstance(text, str):
            try:
                policy = read_policy(text, printable(f"{key} of ConfigMap {config_map.key}"))
                policy.check_priorities(plane)
            except InputError as error:
                raise InputError(f"version 0.36 refuses its policy: {error}") from None
            return Installation(policy, _schedule(plane, workload, command), ref_of(workload), ref_of(config_map), key)
    if not command.policy_files:
        raise InputError("its policy is missing: its pod shows no ConfigMap for it; use `deschedule --policy`")
    name, key = command.policy_files[0]
    raise InputError(printable(f"its policy is missing: add {key} of the ConfigMap {name} to the dump"))


def _is_off(workload: Object, command: DeschedulerCommand) -> bool:
    if isinstance(workload, CronJob) and workload.spec.suspend:
        return True
    return command.dry_run or (isinstance(workload, Deployment) and not workload.spec.replicas)


def installation_of(plane: ControlPlane, workload: Object) -> Installation | None:
    """Return the descheduler that an object runs, if any. Raise InputError if podplan cannot run it."""
    if workload.group_kind == POLICY_KIND:
        return policy_alone(plane, parse_policy(msgspec.json.decode(workload.document), Location(workload.kind)))
    command = command_of(render(plane, workload))
    if command is None or _is_off(workload, command):
        return None
    if not isinstance(workload, CronJob | Deployment):
        raise InputError("the dump has no CronJob or Deployment for it; use `deschedule --policy`")
    return _installation(plane, workload, command)
