// Nodes by zone: a card for each or, in a large cluster, a square for each within its pool.

import { deviceMeters } from "./devices.js";
import { h } from "./dom.js";
import { badge, extendedResources, meter, nodeProblems, priceTag, taintChip, tiles } from "./parts.js";
import { breakable } from "./text.js";
import { byName, counted, number } from "./words.js";

const MAX_CARDS = 48;
const MAX_UNFOLDED = 300;
const MAX_LARGE_TILES = 32;
const MAX_LARGE_SQUARES = 1200;

const grouped = (nodes, keyOf) => [...Map.groupBy(nodes, keyOf)].sort(([a], [b]) => byName(a, b));

/** The group in which a large cluster's map draws a node, within its zone. */
function groupOf({ pool, labels }) {
  const role = "node-role.kubernetes.io/control-plane" in labels ? "control plane" : "";
  return pool || labels["node.kubernetes.io/instance-type"] || role;
}

/** What a pod's explanation says of each node, as `{tone, lines}`. */
function marksOf(explanation) {
  const marks = new Map();
  for (const { nodes, rejects, lines } of explanation?.marks ?? []) {
    for (const name of nodes) marks.set(name, { tone: rejects ? "refuses" : "best", lines });
  }
  return marks;
}

/** The class of a node that the chosen entry is about. */
const flag = (board, node) => board.subject?.nodes.includes(node.name) && "flagged";

function meters(board, nodes) {
  return h(
    "div.meters",
    {},
    ["cpu", "memory", "pods"].map((resource) => meter(board.cluster, nodes, resource)),
    extendedResources(nodes).map((resource) => meter(board.cluster, nodes, resource, { figures: true })),
    deviceMeters(board, nodes),
  );
}

function card(board, node, mark) {
  const { cluster } = board;
  const problems = nodeProblems(cluster, node);
  return h(
    "article.node",
    { key: node.name, class: [problems[0]?.[1], mark?.tone, flag(board, node)], "aria-label": node.name },
    h(
      "button.name",
      { title: node.name, tabindex: -1, ...board.selects("node", node.name) },
      h("span", {}, node.name),
      node.new && badge("New", "good"),
      problems.map(([word, tone]) => badge(word, tone)),
      priceTag([node]),
    ),
    meters(board, [node]),
    cluster.podsOn(node.name).size > 0 && tiles(board, node.name, cluster.podsOn(node.name)),
    node.taints.length > 0 && h("div.taints", { key: "taints" }, node.taints.map(taintChip)),
    mark &&
      h(
        "ul.mark",
        { key: "mark" },
        mark.lines.map((line) => h("li", {}, breakable(line))),
      ),
  );
}

/** A node in a large cluster. `held` is how many pods of the selected workload it has, if any. */
function square(board, node, mark, held) {
  const { cluster } = board;
  const problems = nodeProblems(cluster, node);
  const share = Math.max(...["cpu", "memory", "pods"].map((resource) => cluster.load([node], resource).share));
  const label = [
    `${node.name}: ${counted(cluster.podsOn(node.name).size, "pod")}, ${Math.floor(share * 100)}% full`,
    ...(node.new ? ["New"] : []),
    ...problems.map(([word]) => word),
    ...node.taints,
    ...(mark?.lines ?? []),
  ].join("\n");
  return h(
    "button.square",
    {
      key: node.name,
      class: [problems[0]?.[1], mark?.tone, flag(board, node), node.taints.length && "tainted", held && "holds"],
      style: `--share: ${Math.min(share, 1).toFixed(2)}`,
      title: label,
      "aria-label": label,
      tabindex: -1,
      ...board.selects("node", node.name),
    },
    held > 99 ? "+" : held,
  );
}

const cards = (board, nodes, marks) =>
  h(
    "div.cards",
    { key: "cards" },
    nodes.map((node) => card(board, node, marks.get(node.name))),
  );

function pool(board, zone, name, nodes, { marks, held }) {
  const key = `pool/${zone}/${name}`;
  const shared = nodes[0].taints.filter((taint) => nodes.every((node) => node.taints.includes(taint)));
  const tally = (word, tone, test) => nodes.some(test) && badge(`${number(nodes.filter(test).length)} ${word}`, tone);
  const unfolds = nodes.length <= MAX_UNFOLDED;
  return h(
    "div.pool",
    { key },
    h(
      "div.heading",
      {},
      h(unfolds ? "button.fold" : "b", unfolds ? { tabindex: -1, ...board.unfolds(key) } : {}, name || "nodes"),
      h("span.muted", {}, number(nodes.length)),
      priceTag(nodes),
      tally("new", "good", (node) => node.new),
      tally("NotReady", "bad", (node) => !node.ready),
      tally("under pressure", "bad", (node) => node.conditions.length > 0),
      tally("cordoned", "caution", (node) => node.cordoned),
      tally("refusing", "bad", (node) => marks.get(node.name)?.tone === "refuses"),
    ),
    meters(board, nodes),
    unfolds && board.isUnfolded(key) && !board.printing
      ? cards(board, nodes, marks)
      : h(
          "div.squares",
          { key: "squares", style: board.workload && board.paint(board.workload) },
          nodes.map((node) => square(board, node, marks.get(node.name), held.get(node.name))),
        ),
    shared.length > 0 && h("div.taints", { key: "taints" }, shared.map(taintChip)),
  );
}

function mapKey(folded, hasGangs) {
  const sign = (selector, text) => h("span", {}, h(selector, {}), text);
  const signs = folded
    ? [
        sign("i.square.example", "a node, filled as its fullest resource"),
        sign("i.square.tainted", "tainted"),
        sign("i.square.caution", "cordoned"),
        sign("i.square.bad", "down or under pressure"),
        sign("i.square.refuses", "refuses the chosen pod"),
      ]
    : [
        sign("i.pod.running", "ready"),
        sign("i.pod.notready", "not ready"),
        sign("i.pod.pending", "Pending"),
        sign("i.pod.terminating", "Terminating"),
        sign("i.pod.failed", "Failed"),
        hasGangs && sign("i.pod.running.in-gang", "in a gang"),
      ];
  return h("p.key", { key: "key" }, signs, h("span", {}, "Percentages are requests over allocatable."));
}

export function clusterMap(board) {
  const { cluster } = board;
  const nodes = [...cluster.nodes.values()].sort((a, b) => byName(a.name, b.name));
  const folded = nodes.length > MAX_CARDS;
  const marks = marksOf(board.explanation);
  const held = new Map();
  for (const pod of board.workload?.pods ?? []) held.set(pod.node, (held.get(pod.node) ?? 0) + 1);
  const zones = grouped(nodes, (node) => node.zone);
  const section = ([zone, members]) => {
    const pods = members.reduce((sum, node) => sum + cluster.podsOn(node.name).size, 0);
    return h(
      "section.zone",
      { key: `zone/${zone}` },
      h(
        "h2",
        {},
        zone || (zones.length > 1 ? "No zone" : "Nodes"),
        h("span.muted", {}, `${counted(members.length, "node")}, ${counted(pods, "pod")}`),
        priceTag(members),
      ),
      folded
        ? grouped(members, groupOf).map(([name, some]) => pool(board, zone, name, some, { marks, held }))
        : cards(board, members, marks),
    );
  };
  const hasGangs = !folded && [...cluster.pods.values()].some((pod) => pod.gang);
  const crowded = nodes.some((node) => cluster.podsOn(node.name).size > MAX_LARGE_TILES);
  return h(
    "div.map",
    {
      key: "map",
      class: [crowded && "crowded", nodes.length > MAX_LARGE_SQUARES && "vast"],
      "data-roving": "",
      role: "group",
      "aria-label": "Cluster map",
    },
    h("div.zones", {}, zones.map(section)),
    nodes.length ? mapKey(folded, hasGangs) : h("p.muted", {}, "The cluster has no nodes."),
  );
}
