// The pods that are on no node of the map.

import { waiting } from "./cluster.js";
import { h } from "./dom.js";
import { folded, tiles } from "./parts.js";
import { byName, number, titled } from "./words.js";

const MOST_WORKLOADS = 8;
const MOST_TILES = 24;

function byWorkload(board, title, pods) {
  const groups = new Map();
  for (const pod of pods) {
    if (!groups.has(pod.workload)) groups.set(pod.workload, []);
    groups.get(pod.workload).push(pod);
  }
  const priority = ([workload]) => board.featured.has(workload.key);
  const sorted = [...groups].sort((a, b) => priority(b) - priority(a) || byName(a[0].key, b[0].key));
  const { shown, button } = folded(board, `tray/${title}`, sorted, MOST_WORKLOADS, "workload");
  const group = ([workload, members]) =>
    h(
      "div.waiting",
      { key: workload.key },
      h("span", {}, titled(workload.namespace, workload.name)),
      tiles(board, `${title}/${workload.key}`, members, MOST_TILES),
    );
  return [shown.map(group), button];
}

function tray(board, title, pods, tone) {
  return h(
    "section.tray",
    { key: title, class: pods.length > 0 && tone, "aria-label": title, "data-roving": "" },
    h("h2", {}, title, h("span", {}, pods.length ? number(pods.length) : "none")),
    byWorkload(board, title, pods),
  );
}

export function trays(board) {
  const { cluster } = board;
  const strays = [...cluster.placed].flatMap(([node, pods]) => (node && !cluster.nodes.has(node) ? [...pods] : []));
  return [
    tray(board, "Pending", [...cluster.podsOn("")].filter(waiting), "bad"),
    strays.length > 0 && tray(board, "On missing nodes", strays, "caution"),
  ];
}
