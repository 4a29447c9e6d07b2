"""Runs the scheduler whenever this process holds the Lease, and stands by whenever it does not."""

import gc
import time
from collections.abc import Callable

from podplan.live.client.connection import Connection
from podplan.live.client.reading import retrying
from podplan.live.scheduler.leader_election import RETRY_SECONDS, LeaderElector, LeaseLostError
from podplan.live.scheduler.scheduling import LiveScheduler, Log
from podplan.model.errors import PluginError, PodplanError
from podplan.scheduler.profile import Profile


def run(
    connection: Connection, name: str, profile: Profile, log: Log, should_stop: Callable[[], bool], *, dry_run: bool
) -> None:
    """Schedule pods until `should_stop` returns True. Only a plugin or a failure at the start raises PodplanError."""
    if dry_run:  # it writes nothing, so it needs no Lease, and must not keep one from a real scheduler
        LiveScheduler(connection, name, profile, log, elector=None).run(should_stop)
        return
    elector = LeaderElector(connection, name, log.warning)
    acquired = retrying(elector.try_acquire)
    starting = acquired
    while acquired or _wait_for_lease(elector, log, should_stop):
        scheduler = None
        try:
            # Each leadership lists the cluster afresh, to see all that the last leader bound.
            scheduler = LiveScheduler(connection, name, profile, log, elector)
            scheduler.run(should_stop)
        except LeaseLostError:
            log.warning(f"the Lease {elector.key} was lost, so no pod is bound until it is held again")
        except PodplanError as error:
            if starting or isinstance(error, PluginError):
                raise
            log.warning(f"scheduling failed, so the Lease {elector.key} is given up: {error}")
        finally:
            elector.stop(release=scheduler is None or not scheduler.has_pending_writes)
        if should_stop():
            return
        del scheduler
        gc.collect()  # its copy of the cluster is in reference cycles
        elector = LeaderElector(connection, name, log.warning)
        acquired = starting = False


def _wait_for_lease(elector: LeaderElector, log: Log, should_stop: Callable[[], bool]) -> bool:
    """Return True once the Lease is acquired, or False if the scheduler is stopped first."""
    log.status(f"Waiting for the Lease {elector.key}")
    failing = False
    while True:
        time.sleep(RETRY_SECONDS)
        if should_stop():
            return False
        try:
            if elector.try_acquire():
                return True
            failing = False
        except PodplanError as error:
            if not failing:
                log.warning(f"the Lease {elector.key} cannot be acquired, and will be tried again: {error}")
            failing = True
