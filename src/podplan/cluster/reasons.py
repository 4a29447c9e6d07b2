"""Why a write was made, for code that must tell one kind of write from another."""

from enum import Enum


class WriteReason(Enum):
    """The reason for a write. Each value is the text that users see if the writer gives no cause of its own.

    The values of DELETED, EVICTED and PREEMPTED are always shown, and a cause goes on from them: `by the drain`.
    """

    UNSPECIFIED = ""

    DELETED = "deleted"
    """A user deleted the object, directly or through a drain."""
    EVICTED = "evicted"
    """The eviction API deleted the pod."""
    PREEMPTED = "preempted"
    TAINT_EVICTED = "evicted by a NoExecute taint"

    SCALED_DOWN = "scaled down"
    ROLLOUT = "replaced by the rollout"
    DAEMON_MISSCHEDULED = "no longer belongs on its node"
    DAEMON_REDUNDANT = "finished or is one too many"
    RECREATED = "finished, and is made again"
    JOB_SUSPENDED = "its Job was suspended"
    JOB_FAILED = "its Job failed"
    JOB_SUCCEEDED = "its Job has succeeded"

    NODE_GONE = "its node is gone"
    NODE_OUT_OF_SERVICE = "its node is out of service"
    KUBELET_REJECTED = "rejected by the kubelet"
    DEADLINE_EXCEEDED = "past its activeDeadlineSeconds"
