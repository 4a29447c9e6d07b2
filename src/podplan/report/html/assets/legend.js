// The workloads with their colours, and the search for a workload, node or pod by name.

import { wanted } from "./cluster.js";
import { h } from "./dom.js";
import { swatch } from "./parts.js";
import { byName, number, titled } from "./words.js";

const MOST = 12;

function workloadChip(board, workload) {
  return h(
    "button.chip",
    { key: workload.key, title: workload.key, tabindex: -1, ...board.selects("workload", workload.key) },
    swatch(board, workload),
    h("span", {}, titled(workload.namespace, workload.name)),
    h("b", { class: workload.ready < wanted(workload) && "short" }, `${workload.ready}/${wanted(workload)}`),
  );
}

/** Nodes and pods whose names hold the query. */
function matches(board, query) {
  const found = [];
  for (const [kind, things] of Object.entries({ node: board.cluster.nodes, pod: board.cluster.pods })) {
    for (const key of things.keys()) {
      if (found.length < MOST && key.toLowerCase().includes(query)) found.push([kind, key]);
    }
  }
  return found.map(([kind, key]) =>
    h("button.chip", { key: `${kind} ${key}`, tabindex: -1, ...board.selects(kind, key) }, h("b", {}, kind), key),
  );
}

export function legend(board) {
  const query = board.query.trim().toLowerCase();
  const workloads = [...board.cluster.workloads.values()].filter(
    (workload) => (workload.pods.size || wanted(workload)) && workload.key.toLowerCase().includes(query),
  );
  // A short list keeps its order as pods come and go. A long one leads with what is in trouble.
  const troubled = (workload) => workloads.length > MOST && workload.ready < wanted(workload);
  const weight = (workload) => 2 * board.featured.has(workload.key) + troubled(workload);
  workloads.sort((a, b) => weight(b) - weight(a) || byName(a.name, b.name));
  const chips = workloads.slice(0, MOST).map((workload) => workloadChip(board, workload));
  const others = query ? matches(board, query) : [];
  const oninput = ({ target }) => {
    board.query = target.value;
    board.draw();
  };
  return h(
    "div.legend",
    { key: "legend" },
    h("input", { type: "search", placeholder: "Find  /", "aria-label": "Find a workload, node or pod", oninput }),
    h(
      "div.chips",
      { "data-roving": "", role: "group", "aria-label": "Workloads" },
      chips,
      workloads.length > MOST && h("span.muted", {}, `and ${number(workloads.length - MOST)} more`),
      others,
      !chips.length && !others.length && h("span.muted", {}, query ? "Nothing has that name." : "No pods yet."),
    ),
  );
}
