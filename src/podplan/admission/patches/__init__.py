"""The patch types of the Kubernetes API, and `kubectl apply`.

No function changes its arguments, though a result may share parts with them. A bad patch raises ApiError.
"""

from podplan.admission.patches.apply import three_way_merge
from podplan.admission.patches.merge import merge_patch
from podplan.admission.patches.rfc6902 import json_patch
from podplan.admission.patches.strategic import strategic_patch

__all__ = ["json_patch", "merge_patch", "strategic_patch", "three_way_merge"]
