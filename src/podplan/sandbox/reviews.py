"""The kinds that are questions and not objects. The sandbox has one user, who may do anything."""

from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.sandbox.calls import Call

_ANSWERS: dict[str, Json] = {
    "SelfSubjectAccessReview": {"allowed": True},
    "SelfSubjectReview": {
        "userInfo": {"username": "admin", "uid": "admin", "groups": ["system:masters", "system:authenticated"]}
    },
    "SelfSubjectRulesReview": {
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        "incomplete": False,
    },
}


def no_other_users() -> ApiError:
    """To say yes for another user would be a guess."""
    return ApiError(400, "BadRequest", "the podplan sandbox has no other users: it stores RBAC rules, and applies none")


def answer(call: Call) -> Json:
    resource = call.resource
    if resource.kind not in _ANSWERS:
        raise no_other_users()
    head = {"kind": resource.kind, "apiVersion": resource.api_version}
    return call.document(resource.type) | head | {"status": _ANSWERS[resource.kind]}
