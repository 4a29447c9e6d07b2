// The pods that are on no node of the map.

import { waiting } from "./cluster.js";
import { h } from "./dom.js";
import { tiles } from "./parts.js";
import { number, titled } from "./words.js";

const MOST_WORKLOADS = 8;
const MOST_TILES = 24;

function byWorkload(board, pods) {
  const groups = new Map();
  for (const pod of pods) {
    if (!groups.has(pod.workload)) groups.set(pod.workload, []);
    groups.get(pod.workload).push(pod);
  }
  const all = board.unfolded.has("tray");
  const shown = [...groups]
    .sort(([a], [b]) => board.featured.has(b.key) - board.featured.has(a.key) || (a.key < b.key ? -1 : 1))
    .filter(([workload], index) => all || index < MOST_WORKLOADS || workload === board.workload);
  return [
    shown.map(([workload, members]) =>
      h(
        "div.waiting",
        { key: workload.key },
        h("span", {}, titled(workload.namespace, workload.name)),
        tiles(board, members, MOST_TILES),
      ),
    ),
    groups.size > MOST_WORKLOADS &&
      h("button.link", { tabindex: -1, ...board.unfolds("tray") }, all ? "fewer" : `all ${number(groups.size)}`),
  ];
}

function tray(board, title, pods, tone) {
  return h(
    "section.tray",
    { key: title, class: pods.length > 0 && tone, "aria-label": title, "data-roving": "" },
    h("h2", {}, title, h("span", {}, pods.length ? number(pods.length) : "none")),
    byWorkload(board, pods),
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
