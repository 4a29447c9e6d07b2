// What has no place on the map: pods that have no node, and nodes that are coming or have gone.

import { waiting } from "./cluster.js";
import { h } from "./dom.js";
import { badge, folded, tiles } from "./parts.js";
import { plainText } from "./text.js";
import { arrivals, byName, number, titled } from "./words.js";

const MAX_WORKLOADS = 8;
const MAX_TILES = 24;

function gangBadges(pods) {
  const texts = pods.filter(({ gang }) => gang).map(({ gang }) => `gang ${gang.name} needs ${number(gang.minimum)}`);
  return [...new Set(texts)].map((text) => badge(text));
}

function byWorkload(board, title, pods) {
  const groups = Map.groupBy(pods, (pod) => pod.workload);
  const priority = ([workload]) => board.featured.has(workload.key);
  const sorted = [...groups].sort((a, b) => priority(b) - priority(a) || byName(a[0].key, b[0].key));
  const { shown, button } = folded(board, `tray/${title}`, sorted, MAX_WORKLOADS, "workload");
  const group = ([workload, members]) =>
    h(
      "div.waiting",
      { key: workload.key },
      h("span", {}, titled(workload.namespace, workload.name)),
      tiles(board, `${title}/${workload.key}`, members, MAX_TILES),
      gangBadges(members),
    );
  return [shown.map(group), button];
}

function tray(title, count, tone, content) {
  return h(
    "section.tray",
    { key: title, class: count > 0 && tone, "aria-label": title, "data-roving": "" },
    h("h2", {}, title, h("span", {}, count > 0 ? number(count) : "none")),
    content,
  );
}

export function trays(board) {
  const { nodes, placed, coming, removed } = board.cluster;
  const pending = [...board.cluster.podsOn("")].filter(waiting);
  const strays = [...placed].flatMap(([node, pods]) => (node && !nodes.has(node) ? [...pods] : []));
  const podTray = (title, pods, tone) => tray(title, pods.length, tone, byWorkload(board, title, pods));
  const nodeTray = (title, count, tone, text) => tray(title, count, tone, h("p", {}, plainText(board, text)));
  return [
    podTray("Pending", pending, "bad"),
    strays.length > 0 && podTray("On missing nodes", strays, "caution"),
    coming.length > 0 && nodeTray("Nodes coming", coming.length, "good", arrivals(coming).join("; ")),
    removed.length > 0 && nodeTray("Nodes removed", removed.length, "", removed.join(", ")),
  ];
}
