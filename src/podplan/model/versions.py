"""Kubernetes versions, and the one table of how they differ."""

import re
from typing import NamedTuple, Self

from msgspec import Struct

from podplan.model.errors import InputError

_ANY_PATCH = 999


class Version(NamedTuple):
    """Kubernetes 1.minor.patch. With no patch named, it stands for the latest."""

    minor: int
    patch: int = _ANY_PATCH

    @classmethod
    def find(cls, text: str) -> Self | None:
        """Reads `1.34`, `v1.33.5` and `v1.33.5-eks-113cf36`."""
        parts = re.fullmatch(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+].*)?", text.strip())
        return cls(int(parts[1]), int(parts[2] or _ANY_PATCH)) if parts else None

    @classmethod
    def parse(cls, text: str) -> Self:
        if version := cls.find(text):
            return version
        raise InputError(f"{text!r} is not a Kubernetes version, such as 1.34 or 1.33.5")

    def __str__(self) -> str:
        return f"1.{self.minor}" if self.patch == _ANY_PATCH else f"1.{self.minor}.{self.patch}"


OLDEST, DEFAULT, NEWEST = Version(31, 0), Version(34), Version(36)


class Behaviours(Struct, frozen=True, kw_only=True):
    """Code asks for a behaviour by its name, and never compares versions."""

    version: Version
    taint_named_in_reason: bool
    oversized_request_unresolvable: bool
    sidecar_host_ports: bool
    prefilter_failure_ends_message: bool
    pod_level_resources: bool
    namespace_selector_tried_on_no_labels: bool
    spread_label_keys_merged_at_admission: bool
    single_pod_claim_reason_reworded: bool
    balance_skips_requestless_pods: bool
    in_place_resize: bool
    namespace_loses_pods_first: bool
    volume_affinity_reason_reworded: bool
    victims_sorted_after_reprieve: bool
    volume_attachments_counted: bool
    unnamed_nodes_reported: bool
    placed_sidecars_scored: bool
    node_grace_seconds: int
    topology_labels_copied_to_pods: bool
    unknown_fields_only_warn: bool
    balance_scores_the_change: bool
    image_volumes_scored: bool


def behaviours_of(version: Version) -> Behaviours:
    minor = version.minor
    return Behaviours(
        version=version,
        taint_named_in_reason=version <= (34, 1),
        oversized_request_unresolvable=minor >= 34,
        sidecar_host_ports=minor >= 34,
        prefilter_failure_ends_message=minor >= 34,
        pod_level_resources=minor >= 34,
        namespace_selector_tried_on_no_labels=minor >= 34,
        spread_label_keys_merged_at_admission=minor >= 34,
        single_pod_claim_reason_reworded=minor >= 34,
        balance_skips_requestless_pods=minor >= 33,
        in_place_resize=minor >= 33,
        namespace_loses_pods_first=minor >= 33,
        volume_affinity_reason_reworded=minor >= 33,
        victims_sorted_after_reprieve=version >= (31, 3),
        volume_attachments_counted=minor >= 32,
        unnamed_nodes_reported=minor >= 32,
        placed_sidecars_scored=minor >= 32,
        node_grace_seconds=50 if minor >= 32 else 40,
        topology_labels_copied_to_pods=minor >= 35,
        unknown_fields_only_warn=minor >= 35,
        balance_scores_the_change=minor >= 36,
        image_volumes_scored=minor >= 36,
    )
