// The workloads with their colours, and the search for a workload, node or pod by name.

import { isSystem, wanted } from "./cluster.js";
import { h } from "./dom.js";
import { folded, swatch } from "./parts.js";
import { byName, titled } from "./words.js";

const MAX_CHIPS = 8;

function workloadChip(board, workload) {
  return h(
    "button.chip",
    { key: workload.key, title: workload.key, tabindex: -1, ...board.selects("workload", workload.key) },
    swatch(board, workload),
    h("span", {}, titled(workload.namespace, workload.name)),
    h("b", { class: workload.ready < wanted(workload) && "short" }, `${workload.ready}/${wanted(workload)}`),
  );
}

/** The nodes and pods whose names hold the query, each as `{kind, key}`. */
function matches({ nodes, pods }, query) {
  const named = (kind, things) =>
    [...things.keys()].filter((key) => key.toLowerCase().includes(query)).map((key) => ({ kind, key }));
  return query ? [...named("node", nodes), ...named("pod", pods)] : [];
}

function matchChip(board, { kind, key }) {
  return h("button.chip", { key: `${kind} ${key}`, tabindex: -1, ...board.selects(kind, key) }, h("b", {}, kind), key);
}

export function legend(board) {
  const query = board.query.trim().toLowerCase();
  const workloads = [...board.cluster.workloads.values()].filter(
    (workload) => (workload.pods.size || wanted(workload)) && workload.key.toLowerCase().includes(query),
  );
  // A short list keeps its order as pods come and go. A long one leads with what is in trouble.
  const troubled = (workload) => workloads.length > MAX_CHIPS && workload.ready < wanted(workload);
  const featured = (workload) => board.featured.has(workload.key);
  workloads.sort(
    (a, b) =>
      featured(b) - featured(a) || troubled(b) - troubled(a) || isSystem(a) - isSystem(b) || byName(a.name, b.name),
  );
  const chips = folded(board, "workloads", workloads, MAX_CHIPS, "workload");
  const others = folded(board, `matches/${query}`, matches(board.cluster, query), MAX_CHIPS, "name");
  const oninput = ({ target }) => {
    board.query = target.value;
    board.draw();
  };
  return h(
    "div.legend",
    { key: "legend" },
    h("input", { type: "search", placeholder: "Find by name", "aria-label": "Find a workload, node or pod", oninput }),
    h(
      "div.chips",
      { "data-roving": "", role: "group", "aria-label": "Workloads" },
      chips.shown.map((workload) => workloadChip(board, workload)),
      chips.button,
      others.shown.map((match) => matchChip(board, match)),
      others.button && h("span", { key: "more names" }, others.button),
      chips.shown.length + others.shown.length === 0 &&
        h("span.muted", {}, query ? "Nothing has that name." : "No pods yet."),
    ),
  );
}
