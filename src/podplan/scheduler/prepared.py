"""A pod with its plugins' filters and scorers, and the cache that lets replicas and forks share them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

import numpy as np
from msgspec import Struct

from podplan.scheduler.arrays import Ints, Mask, Scores, any_set
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.cache.scopes import NodeOverlay, NodeScope
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import DeviceFilter, Filter, rejected_by
from podplan.scheduler.framework import PluginContext, SchedulerPlugin
from podplan.scheduler.inputs import PluginInputs
from podplan.scheduler.profile import Profile
from podplan.scheduler.scorers import FeasibleNodes, Scorer, StaticScorer

NominatedPods = Mapping[int, Mapping[PodShape, int]]
"""By row, the pods that are nominated for a node and that the pod being scheduled must leave room for."""

Generations = Mapping[SchedulerPlugin | NodeField, object]
"""A token for each node field, and for all else that each plugin reads. A change makes a mapping with a new token."""

_MAX_CACHED_CLASSES = 2000
_WEIGHT_THAT_NEEDS_64_BITS = 2**20


@dataclass
class Rejection:
    """The nodes of a scope that one filter rejects."""

    plugin: SchedulerPlugin
    filter: Filter
    mask: Mask
    scope: NodeScope

    def reason(self, index: int) -> str:
        """Return kube-scheduler's words for one of the nodes."""
        (reason,) = self.filter.count_reasons(self.scope, np.array([index]))
        return reason

    def explain(self, row: int) -> str:
        """Return why one of the nodes is rejected, with the figures."""
        return self.filter.explain(self.scope, row)

    def closeness(self) -> Ints | None:
        return self.filter.closeness(self.scope)


class _PluginOutput(Struct):
    filters: list[Filter]
    scorer: Scorer | None
    warnings: list[str]
    tokens_in: Callable[[Generations], object]
    """Returns the tokens of the plugin and of the node fields that it reads."""


@lru_cache(_MAX_CACHED_CLASSES)
def _inputs(plugin: SchedulerPlugin, fields: NodeField) -> Callable[[Generations], object]:
    return itemgetter(plugin, *fields)


class _Outputs:
    """What some plugins returned for a pod. Only `generations` changes."""

    def __init__(
        self, pod: PodShape, profile: Profile, by_plugin: dict[SchedulerPlugin, _PluginOutput], generations: Generations
    ) -> None:
        self.pod = pod
        self.by_plugin = by_plugin
        self.generations = generations
        """The latest for which the outputs are known to hold."""
        self.static_mask: Mask | None = None
        self.dynamic_filters: list[Filter] = []
        self.static_scorers: tuple[tuple[StaticScorer, int], ...] = ()
        """Those that can change the order of the nodes, each with its weight."""
        self.dynamic_scorers: list[tuple[Scorer, int]] = []
        """Each with its weight."""
        self.warnings: list[str] = []
        for plugin, output in by_plugin.items():
            if output.filters or output.scorer or output.warnings:
                self._add(plugin, output, profile)

    def updated(self, profile: Profile, scope: NodeScope, generations: Generations) -> "_Outputs":
        """Return the outputs for other generations. Only the plugins whose inputs differ are run again."""
        if generations is self.generations:
            return self
        old, new = self.generations, generations
        outdated = [plugin for plugin, one in self.by_plugin.items() if one.tokens_in(old) != one.tokens_in(new)]
        if outdated:
            return _Outputs(self.pod, profile, self.by_plugin | _run(outdated, self.pod, profile, scope), generations)
        self.generations = generations
        return self

    def _add(self, plugin: SchedulerPlugin, output: _PluginOutput, profile: Profile) -> None:
        self.warnings += output.warnings
        if isinstance(output.scorer, StaticScorer):
            if not output.scorer.is_uniform:
                self.static_scorers += ((output.scorer, profile.score_weights[plugin]),)
        elif output.scorer:
            self.dynamic_scorers.append((output.scorer, profile.score_weights[plugin]))
        for one in output.filters:
            if one.static_mask is None:
                self.dynamic_filters.append(one)
            elif self.static_mask is None:
                self.static_mask = one.static_mask
            else:
                self.static_mask = self.static_mask | one.static_mask


def _run(
    plugins: list[SchedulerPlugin], pod: PodShape, profile: Profile, scope: NodeScope
) -> dict[SchedulerPlugin, _PluginOutput]:
    """Run PreFilter and PreScore."""
    outputs = {}
    for plugin in plugins:
        context = PluginContext(pod, scope.nodes, scope.view, scope.table.devices)
        filters = list(plugin.filters(context)) if plugin in profile.filter_plugins else []
        scorer = plugin.scorer(context) if plugin in profile.score_weights else None
        outputs[plugin] = _PluginOutput(filters, scorer, context.warnings, _inputs(plugin, plugin.node_fields_for(pod)))
    return outputs


class PreparedPod:
    """A pod's filters and scorers, on one cluster. It stays valid while only pods change."""

    def __init__(self, shape: PodShape, profile: Profile, scope: NodeScope, outputs: tuple[_Outputs, _Outputs]) -> None:
        self.shape = shape
        self.profile = profile
        self.scope = scope
        """Every node, as it is."""
        self._outputs = outputs

    def filters(self) -> Iterator[tuple[SchedulerPlugin, Filter]]:
        """Yield each filter with its plugin, in the profile's order."""
        for plugin in self.profile.filter_plugins:
            for outputs in self._outputs:
                if plugin in outputs.by_plugin:
                    for one in outputs.by_plugin[plugin].filters:
                        yield plugin, one

    def statically_rejected(self) -> Mask:
        """Return a new mask of the nodes that reject the pod whatever pods they hold."""
        by_class, by_shape = self._outputs
        rejected = self.scope.nodes.full(False) if by_class.static_mask is None else by_class.static_mask.copy()
        if by_shape.static_mask is not None:
            rejected |= by_shape.static_mask
        return rejected

    def dynamic_filters(self) -> list[Filter]:
        """Return the filters that read the placed pods."""
        by_class, by_shape = self._outputs
        return by_class.dynamic_filters + by_shape.dynamic_filters

    def rejected(self, scope: NodeScope) -> Mask:
        """Return a new mask of the scope's nodes that any filter rejects."""
        rejected = rejected_by(self.dynamic_filters(), scope)
        for outputs in self._outputs:
            if outputs.static_mask is not None:
                rejected |= scope.select(outputs.static_mask)
        return rejected

    def feasible(self, nominated: NominatedPods) -> Mask:
        """Return a new mask of the nodes that can take the pod."""
        return self.scope.nodes.full(False) if self.error(nominated) else self.passing(self.scope, nominated)

    def passing(self, scope: NodeScope, nominated: NominatedPods) -> Mask:
        """Return a new mask of the nodes that pass the filters, both with and without their nominated pods.

        The scope has every node.
        """
        passing = ~self.rejected(scope)
        if nominated:
            overlay = NodeOverlay(scope, nominated)
            passing[overlay.rows] &= ~self.rejected(overlay)
        return passing

    def errors(self, scope: NodeScope, nominated: NominatedPods) -> dict[int, str]:
        """Return, by row, the error of each node on which a filter fails after all earlier ones have passed.

        The scope has every node.
        """
        earlier: list[Filter] = []
        for plugin, one in self.filters():
            if isinstance(one, DeviceFilter) and (rows := one.failing_rows(scope)):
                overlay = NodeOverlay(scope, {row: nominated.get(row, {}) for row in rows})
                masks = [mask for other in earlier if (mask := other.evaluate(overlay)) is not None]
                reached = (row for index, row in enumerate(rows) if not any(mask[index] for mask in masks))
                return {row: f'running "{plugin.name}" filter plugin: {one.error(scope, row)}' for row in reached}
            earlier.append(one)
        return {}

    def error(self, nominated: NominatedPods) -> str | None:
        """Return the message of an error that ends the pod's attempt on every node, if there is one."""
        return next(iter(self.errors(self.scope, nominated).values()), None) if self.shape.device_claims else None

    def rejections(self, scope: NodeScope) -> list[Rejection]:
        """Return every filter that rejects a node, in the order in which kube-scheduler would come to them."""
        rejections = []
        for plugin, one in self.filters():
            mask = one.evaluate(scope)
            if mask is not None and any_set(mask):
                rejections.append(Rejection(plugin, one, mask, scope))
        return sorted(rejections, key=lambda rejection: rejection.filter.stage)

    def scores(self, feasible: FeasibleNodes) -> dict[SchedulerPlugin, Scores]:
        """Return each plugin's scores for the feasible nodes, times its weight."""
        by_plugin = {}
        for plugin, scorer in self._scorers():
            scores = scorer.score(self.scope, feasible)
            if scores is not None:
                by_plugin[plugin] = _weighted(scores, self.profile.score_weights[plugin])
        return by_plugin

    def best(self, feasible: FeasibleNodes) -> Ints:
        """Return the rows of the feasible nodes that tie for the highest total score."""
        if len(feasible.rows) < 2:
            return feasible.rows
        by_class, by_shape = self._outputs
        totals = feasible.cached(_static_total, by_class.static_scorers + by_shape.static_scorers)
        for scorer, weight in by_class.dynamic_scorers + by_shape.dynamic_scorers:
            scores = scorer.score(self.scope, feasible)
            if scores is not None:
                totals = totals + _weighted(scores, weight)
        return feasible.rows.compress(totals == totals[totals.argmax()])

    def record_inputs(self, inputs: PluginInputs) -> None:
        """Record everything that the pod's filters and scorers read of a node."""
        for _, one in self.filters():
            one.record_inputs(self.scope, inputs)
        for _, scorer in self._scorers():
            scorer.record_inputs(self.scope, inputs)

    def _scorers(self) -> Iterator[tuple[SchedulerPlugin, Scorer]]:
        for outputs in self._outputs:
            for plugin, output in outputs.by_plugin.items():
                if output.scorer:
                    yield plugin, output.scorer


def _static_total(rows: Ints, scorers: tuple[tuple[StaticScorer, int], ...]) -> Scores:
    weighted = (_weighted(scorer.score_rows(rows), weight) for scorer, weight in scorers)
    return sum(weighted, np.zeros(len(rows), np.int32))


def _weighted(scores: Scores, weight: int) -> Scores:
    if weight == 1:
        return scores
    if abs(weight) >= _WEIGHT_THAT_NEEDS_64_BITS:
        return scores * np.int64(weight)
    return scores * weight


@dataclass
class _CacheEntry:
    """The latest outputs for an equivalence class, and for the latest of its shapes."""

    by_class: _Outputs | None = None
    by_shape: _Outputs | None = None


class PreparedPodCache:
    """Plugins' outputs for the pods that were scheduled last. All forks of a scheduler share it."""

    def __init__(self) -> None:
        self._entry = lru_cache(_MAX_CACHED_CLASSES)(lambda _equivalence_class, _profile: _CacheEntry())

    def prepare(self, shape: PodShape, profile: Profile, scope: NodeScope, generations: Generations) -> PreparedPod:
        """Return the prepared pod. Only plugins whose inputs have changed are run."""
        equivalence_class = shape.equivalence_class
        entry = self._entry(equivalence_class, profile)
        if entry.by_class:
            by_class = entry.by_class.updated(profile, scope, generations)
        else:
            outputs = _run(profile.plugins_by_class, equivalence_class, profile, scope)
            by_class = _Outputs(equivalence_class, profile, outputs, generations)
        if entry.by_shape and entry.by_shape.pod is shape:
            by_shape = entry.by_shape.updated(profile, scope, generations)
        else:
            by_shape = _Outputs(shape, profile, _run(profile.plugins_by_shape, shape, profile, scope), generations)
        entry.by_class, entry.by_shape = by_class, by_shape
        for warning in by_class.warnings + by_shape.warnings:
            scope.view.warnings.add(warning, by_class.pod.example.key)
        return PreparedPod(shape, profile, scope, (by_class, by_shape))
