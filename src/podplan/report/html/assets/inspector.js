// All that is known of the selected pod, node or workload.

import { blockList } from "./blocks.js";
import { finished, inSameGang, wanted } from "./cluster.js";
import { deviceHolders, deviceMeters } from "./devices.js";
import { h } from "./dom.js";
import { badge, extendedResources, meter, nodeProblems, stateBadge, swatch, tiles } from "./parts.js";
import { breakable } from "./text.js";
import { amount, byName, counted, hourly, number, titled } from "./words.js";

const link = (board, kind, key, text) => h("button.link", { onclick: () => board.select({ kind, key }) }, text);

const facts = (rows) =>
  h(
    "dl.facts",
    {},
    rows.filter(Boolean).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

function explained(board, pod, { fixes }) {
  const { cause, fixable, evidence } = board.explanation;
  return [
    cause && h("p.callout.bad", { key: "cause" }, h("b", {}, "Cause "), cause),
    fixable && fixes?.(pod),
    h("div.blocks", { key: "evidence" }, blockList(board, evidence, { key: `evidence/${pod.key}` })),
  ];
}

function gangProgress({ pods }, pod) {
  const placed = [...pods.values()].filter((other) => other.node && !finished(other) && inSameGang(pod, other));
  const { name, minimum } = pod.gang;
  const have = placed.length === 1 ? "has" : "have";
  return `${name}: needs ${counted(minimum, "pod")} together, and ${number(placed.length)} ${have} a node`;
}

function podDetails(board, pod, extras) {
  const { workload } = pod;
  const devices = board.cluster.devices.heldBy(pod);
  const requests = Object.entries(pod.requests).filter(([resource, size]) => size && resource !== "pods");
  return [
    h("h2", {}, swatch(board, workload), h("span", {}, pod.name), stateBadge(pod.state)),
    facts([
      ["Workload", link(board, "workload", workload.key, titled(workload.namespace, workload.title))],
      pod.node && ["Node", link(board, "node", pod.node, pod.node)],
      ["Requests", requests.map(([resource, size]) => `${resource} ${amount(resource, size)}`).join(", ") || "none"],
      devices.length > 0 && ["Devices", devices.join(", ")],
      pod.gang && ["Gang", gangProgress(board.cluster, pod)],
    ]),
    extras.podNotice?.(pod),
    board.explanation ? explained(board, pod, extras) : pod.message && h("p.message", {}, pod.message),
  ];
}

function nodeDetails(board, node, { nodeActions, taintAction }) {
  const { cluster } = board;
  const problems = nodeProblems(cluster, node);
  const requested = cluster.requested(node.name).keys();
  const resources = new Set(["cpu", "memory", "pods", ...requested, ...extendedResources([node])]);
  const labels = Object.entries(node.labels);
  const taint = (text) => h("li", { key: text }, h("code", {}, breakable(text)), taintAction?.(node, text));
  return [
    h(
      "h2",
      {},
      h("span", {}, node.name),
      (problems.length ? problems : [["Ready", "good"]]).map(([word, tone]) => badge(word, tone)),
    ),
    facts([node.pool && ["Pool", node.pool], node.price !== null && ["Price", hourly(node.price)]]),
    nodeActions?.(node),
    node.taints.length > 0 && h("ul.taint-list", { key: "taints" }, node.taints.map(taint)),
    h(
      "div.meters.wide",
      {},
      [...resources].map((resource) => meter(cluster, [node], resource, { figures: true })),
      deviceMeters(board, [node]),
    ),
    deviceHolders(board, node, (pod) => link(board, "pod", pod.key, pod.name)),
    h("div", { "data-roving": "" }, tiles(board, `details/${node.name}`, cluster.podsOn(node.name))),
    h(
      "details",
      { key: "labels" },
      h("summary", {}, counted(labels.length, "label")),
      h(
        "ul.labels",
        {},
        labels.map(([key, value]) => h("li", {}, h("code", {}, `${key}=${value}`))),
      ),
    ),
  ];
}

function workloadDetails(board, workload, { workloadNotice }) {
  const [zones, nodes] = [new Map(), new Set()];
  for (const pod of workload.pods) {
    const node = board.cluster.nodes.get(pod.node);
    if (!node || pod.state !== "Running") continue;
    nodes.add(node);
    if (node.zone) zones.set(node.zone, (zones.get(node.zone) ?? 0) + 1);
  }
  const spread = [...zones].sort(([a], [b]) => byName(a, b)).map(([zone, count]) => `${zone} ${number(count)}`);
  return [
    h("h2", {}, swatch(board, workload), h("span", {}, titled(workload.namespace, workload.title))),
    workloadNotice?.(workload),
    facts([
      ["Ready", `${number(workload.ready)} of ${number(wanted(workload))}, on ${counted(nodes.size, "node")}`],
      workload.waiting > 0 && ["Pending", number(workload.waiting)],
      zones.size > 0 && ["Zones", spread.join(", ")],
    ]),
    h("div", { "data-roving": "" }, tiles(board, workload.key, workload.pods)),
  ];
}

/**
 * Returns the panel of the selection, if there is one. The live page's `extras` add its controls: `nodeActions(node)`,
 * `taintAction(node, taint)`, `fixes(pod)`, `podNotice(pod)`, `workloadNotice(workload)` and a `footer`.
 */
export function inspector(board, extras = {}) {
  const { selection, cluster } = board;
  if (!selection) return null;
  const [things, details] = {
    pod: [cluster.pods, podDetails],
    node: [cluster.nodes, nodeDetails],
    workload: [cluster.workloads, workloadDetails],
  }[selection.kind];
  const thing = things.get(selection.key);
  return h(
    "section.panel.inspector",
    { key: `${selection.kind} ${selection.key}`, "aria-label": "Details", tabindex: -1 },
    h("button.close", { key: "close", "aria-label": "Close", onclick: () => board.select(null) }, "×"),
    thing ? details(board, thing, extras) : h("p.muted", {}, `There is no ${selection.kind} ${selection.key} now.`),
    extras.footer,
  );
}
