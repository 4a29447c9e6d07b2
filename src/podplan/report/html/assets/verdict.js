// Why a pod waits, or why it is where it is.

import { h } from "./dom.js";
import { commands } from "./parts.js";
import { counted, listed, number } from "./words.js";

const MOST_SETS = 12;
const PLUGINS = {
  TaintToleration: "taints",
  NodeAffinity: "node affinity",
  NodeResourcesFit: "resources",
  PodTopologySpread: "spread",
  InterPodAffinity: "pod affinity",
  NodeResourcesBalancedAllocation: "balance",
  ImageLocality: "images",
};

const total = (scores) => Object.values(scores).reduce((sum, score) => sum + score, 0);

function refusals(sets) {
  const count = (some) => some.reduce((sum, { nodes }) => sum + nodes.length, 0);
  const row = ({ nodes, details, example }) =>
    h(
      "li",
      {},
      h("b", {}, listed(nodes)),
      details.map((detail) => h("p", {}, example ? `${detail} (on ${example})` : detail)),
    );
  const rest = count(sets.slice(MOST_SETS));
  return [
    h("h4", {}, `Refused by ${counted(count(sets), "node")}`),
    h("ul.refusals", {}, sets.slice(0, MOST_SETS).map(row)),
    rest > 0 && h("p.muted", {}, `And ${counted(rest, "node")} with other causes, which the map shows.`),
  ];
}

/** Only the plugins that tell these nodes apart get a column. */
function ranking({ node: own, nodes, best }, feasible) {
  const plugins = Object.keys(nodes[0].scores).filter((name) =>
    nodes.some((n) => n.scores[name] !== nodes[0].scores[name]),
  );
  const row = (cell, texts) =>
    h(
      "tr",
      {},
      texts.map((text) => h(cell, {}, text)),
    );
  const opening = own ? "Placed afresh, it" : "It";
  const outcome = best.length > 1 ? `one of ${number(best.length)} that tie, by chance` : best[0];
  return [
    h("h4", {}, `Fits on ${counted(feasible, "node")}`),
    h("p", {}, `${opening} goes to ${outcome}.`),
    feasible > 1 &&
      h(
        "table.scores",
        {},
        row("th", ["node", "score", ...plugins.map((name) => PLUGINS[name] ?? name)]),
        nodes.map(({ name, scores }) => row("td", [name, total(scores), ...plugins.map((plugin) => scores[plugin])])),
      ),
  ];
}

function preemption({ node, victims, budgets_broken: broken, ties }) {
  const others = ties.map((tie) => tie.node).filter((name) => name !== node);
  return h(
    "p.callout.caution",
    {},
    h("b", {}, "It preempts"),
    `${listed(victims, 6)} on ${node}.`,
    broken > 0 && ` That breaks a disruption budget for ${broken}.`,
    others.length > 0 && ` As good, and as likely: ${listed(others)}.`,
  );
}

export function fix({ summary, steps, result, moves }, { label = "Fix", action } = {}) {
  return h(
    "div.callout.good",
    {},
    h("b", {}, label),
    summary,
    result && h("p.muted", {}, [`Tried: ${result}`, ...moves].join("; ")),
    commands(steps, steps.length > 0 && action?.(steps)),
  );
}

function attempts(tried, open) {
  const row = ({ summary, result }) => h("li", {}, `${summary}: `, h("span.muted", {}, result));
  return h(
    "details",
    { open: open && "" },
    h("summary", {}, `${number(tried.length)} tried in vain`),
    h("ul", {}, tried.map(row)),
  );
}

/** `fixAction` may give a button for a fix's steps, and `offer` what stands in for fixes that have not been tried. */
export function explanation({ explanation: found, feasible }, { fixAction: action, offer }) {
  return [
    found.cause && h("p.callout.bad", {}, h("b", {}, "Cause"), found.cause),
    found.cause && offer,
    found.fixes.map((each, rank) => fix(each, { label: rank ? "Or" : "Fix", action })),
    found.tried.length > 0 && attempts(found.tried, !found.fixes.length),
    found.notes.map((note) => h("p", {}, note)),
    found.preemption && preemption(found.preemption),
    found.best.length > 0 && ranking(found, feasible),
    found.node &&
      !found.best.length &&
      !found.preemption &&
      h("p.callout.caution", {}, "If it were deleted, no node would take it back."),
    found.refusing.length > 0 && refusals(found.refusing),
    found.message && [h("h4", {}, "kube-scheduler's message"), h("p.message", {}, found.message)],
    found.recorded_message && [
      h("h4", {}, "The cluster's own message differs"),
      h("p.message", {}, found.recorded_message),
    ],
  ];
}
