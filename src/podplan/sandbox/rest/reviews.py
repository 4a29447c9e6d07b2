"""Access and token reviews, which are answered and not stored. The sandbox has one user, who may do anything."""

from podplan.admission.refusals import bad_request
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.sandbox.rest.request import ResourceRequest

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
    """Return the error for a request about another user. RBAC is not applied, so any answer would be a guess."""
    return bad_request("the podplan sandbox has no other users: it stores RBAC rules, and applies none")


def answer(request: ResourceRequest) -> Json:
    """Return the review with its status filled in."""
    resource = request.resource
    if resource.kind not in _ANSWERS:
        raise no_other_users()
    head = {"kind": resource.kind, "apiVersion": resource.api_version}
    return request.document(resource.type) | head | {"status": _ANSWERS[resource.kind]}
