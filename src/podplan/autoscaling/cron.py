"""Cron schedules, as CronJobs and Karpenter's budgets write them."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def next_time(schedule: str, after: datetime) -> datetime | None:
    """Return a schedule's first time after this one, in whose zone it is read. An invalid schedule has none."""
    try:
        return next(CronSim(_DESCRIPTORS.get(schedule, schedule).replace("?", "*"), after)).astimezone(UTC)
    except (CronSimError, StopIteration):
        return None
