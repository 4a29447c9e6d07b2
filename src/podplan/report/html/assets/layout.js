// The parts that frame both pages: the bar at the top, the caveats, and the picture of the cluster.

import { h } from "./dom.js";
import { legend } from "./legend.js";
import { clusterMap } from "./map.js";
import { plainText } from "./text.js";
import { trays } from "./tray.js";
import { counted } from "./words.js";

export function topBar(board, brand, { source, kubernetes }, controls) {
  const { nodes, pods } = board.cluster;
  const facts = [source, counted(nodes.size, "node"), counted(pods.size, "pod"), `Kubernetes ${kubernetes}`];
  return h("header.bar", { key: "bar" }, brand, h("span.cluster-facts", {}, facts.join(" · ")), controls);
}

/** Lists the warnings and the assumptions. */
export function caveats(board, { assumptions, optional }, warnings) {
  const line = (label, text) => h("li.labelled", {}, h("b", {}, label), h("p", {}, plainText(board, text)));
  const lines = [
    ...warnings.map(({ message }) => line("Warning", message)),
    ...assumptions.map((assumption, index) => line(index ? "" : "Assumed", assumption)),
  ];
  if (optional.length > 0) lines.push(line("", "(--without NAME drops the assumption marked [NAME])"));
  return lines.length > 0 && h("ul.caveats", { key: "caveats" }, lines);
}

export const picture = (board) => [legend(board), trays(board), clusterMap(board)];
