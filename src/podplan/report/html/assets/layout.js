// The frame of every page: a bar, the cluster, and a column of panels.

import { h } from "./dom.js";
import { legend } from "./legend.js";
import { clusterMap } from "./map.js";
import { trays } from "./tray.js";
import { counted } from "./words.js";

export function topBar(board, command, { source, kubernetes }, ...rest) {
  const { nodes, pods } = board.cluster;
  const facts = [source, counted(nodes.size, "node"), counted(pods.size, "pod"), `Kubernetes ${kubernetes}`];
  return h(
    "header.bar",
    { key: "bar" },
    h("span.brand", {}, h("b", {}, "podplan"), ` ${command}`),
    h("span.setting", {}, facts.join(" · ")),
    rest,
  );
}

/** What the answer rests on. */
export function caveats({ assumptions }, warnings) {
  const lines = [
    assumptions.length > 0 && h("li", {}, h("b", {}, "Assumed "), assumptions.join("; ")),
    ...warnings.map(({ message }) => h("li", {}, h("b", {}, "Warning "), message)),
  ].filter(Boolean);
  return lines.length > 0 && h("ul.caveats", { key: "caveats" }, lines);
}

export function columns(board, { above, below, side, wide = false }) {
  return h(
    "div.columns",
    { key: "columns", class: wide && "wide" },
    h("main", {}, above, legend(board), trays(board), clusterMap(board), below),
    h("aside", {}, side),
  );
}
