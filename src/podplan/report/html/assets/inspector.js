// All that is known of the selected pod, node or workload.

import { wanted } from "./cluster.js";
import { h } from "./dom.js";
import { badge, conditions, meter, stateBadge, swatch, tiles } from "./parts.js";
import { explanation } from "./verdict.js";
import { amount, byName, counted, number, titled } from "./words.js";

const link = (board, kind, key, text) => h("button.link", { onclick: () => board.select({ kind, key }) }, text);

const facts = (rows) =>
  h(
    "dl.facts",
    {},
    rows.filter(Boolean).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

function podDetails(board, pod, extras) {
  const { workload } = pod;
  const requests = Object.entries(pod.requests).filter(([resource, size]) => size && resource !== "pods");
  return [
    h("h3", {}, swatch(board, workload), h("span", {}, pod.name), stateBadge(pod.state)),
    facts([
      ["Workload", link(board, "workload", workload.key, titled(workload.namespace, workload.title))],
      pod.node && ["Node", link(board, "node", pod.node, pod.node)],
      ["Requests", requests.map(([resource, size]) => `${resource} ${amount(resource, size)}`).join(", ") || "none"],
    ]),
    board.verdict ? explanation(board.verdict, extras) : pod.message && h("p.message", {}, pod.message),
  ];
}

function nodeDetails(board, node, { nodeActions, taintAction }) {
  const { cluster } = board;
  const troubles = conditions(cluster, node);
  const resources = new Set(["cpu", "memory", "pods", ...cluster.requested(node.name).keys()]);
  for (const resource in node.allocatable) if (resource.includes("/")) resources.add(resource);
  const labels = Object.entries(node.labels);
  const taint = (text) => h("li", { key: text }, h("code", {}, text), taintAction?.(node, text));
  return [
    h(
      "h3",
      {},
      h("span", {}, node.name),
      (troubles.length ? troubles : [["Ready", "good"]]).map((c) => badge(...c)),
    ),
    nodeActions?.(node),
    node.taints.length > 0 && h("ul.taint-list", { key: "taints" }, node.taints.map(taint)),
    h(
      "div.meters.wide",
      {},
      [...resources].map((resource) => meter(cluster, [node], resource, { figures: true })),
    ),
    h("div", { "data-roving": "" }, tiles(board, cluster.podsOn(node.name), 500)),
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

function workloadDetails(board, workload) {
  const [zones, nodes] = [new Map(), new Set()];
  for (const pod of workload.pods) {
    const node = board.cluster.nodes.get(pod.node);
    if (!node || pod.state !== "Running") continue;
    nodes.add(node);
    if (node.zone) zones.set(node.zone, (zones.get(node.zone) ?? 0) + 1);
  }
  const spread = [...zones].sort(([a], [b]) => byName(a, b)).map(([zone, count]) => `${zone} ${number(count)}`);
  return [
    h("h3", {}, swatch(board, workload), h("span", {}, titled(workload.namespace, workload.title))),
    facts([
      ["Ready", `${number(workload.ready)} of ${number(wanted(workload))}, on ${counted(nodes.size, "node")}`],
      workload.waiting > 0 && ["Pending", number(workload.waiting)],
      zones.size > 0 && ["Zones", spread.join(", ")],
    ]),
    h("div", { "data-roving": "" }, tiles(board, workload.pods)),
  ];
}

/** `extras` may give `nodeActions(node)`, `taintAction(node, taint)`, a `hint`, and what `explanation` takes. */
export function inspector(board, extras = {}) {
  const { selection, cluster } = board;
  if (!selection) {
    return h("p.hint", { key: "hint" }, extras.hint ?? "Choose a pod, a node or a workload to see more of it.");
  }
  const [things, details] = {
    pod: [cluster.pods, podDetails],
    node: [cluster.nodes, nodeDetails],
    workload: [cluster.workloads, workloadDetails],
  }[selection.kind];
  const thing = things.get(selection.key);
  return h(
    "section.panel.inspector",
    { key: `${selection.kind} ${selection.key}`, "aria-label": "Details" },
    thing ? details(board, thing, extras) : h("p.muted", {}, `There is no ${selection.kind} ${selection.key} now.`),
    h("button.close", { key: "close", "aria-label": "Close", onclick: () => board.select(null) }, "×"),
  );
}
