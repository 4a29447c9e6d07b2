// The small pieces that the map and the panels share.

import { h } from "./dom.js";
import { amount, byName, number } from "./words.js";

const MOST_TILES = 120;
const NEARLY_FULL = 0.9;

export const badge = (text, tone = "") => h("span.badge", { class: tone }, text);

export const stateBadge = (state) =>
  badge(state, { Running: "good", Pending: "bad", Failed: "bad", Succeeded: "" }[state] ?? "caution");

export const swatch = (board, workload) => h("span.swatch", { style: board.paint(workload) });

/** `we` for web, and `ka` for kube-apiserver: colour is never the only sign. */
function initials(name) {
  const [first, second] = name.split("-");
  return second ? first.slice(0, 1) + second.slice(0, 1) : first.slice(0, 2);
}

function tile(board, pod, focus) {
  const label = `${pod.key}, ${pod.state}`;
  return h(
    "button.pod",
    {
      key: pod.key,
      class: [pod.state.toLowerCase(), focus && focus !== pod.workload && "faded"],
      style: board.paint(pod.workload),
      title: label,
      "aria-label": label,
      tabindex: -1,
      ...board.selects("pod", pod.key),
    },
    initials(pod.workload.name),
  );
}

/** Pods as tiles. Of too many, those that the reader is looking for come first. */
export function tiles(board, pods, most = MOST_TILES) {
  const focus = board.workload;
  const wanted = (pod) => board.selected("pod", pod.key) + (pod.workload === focus) + (pod.state !== "Succeeded");
  const all = [...pods];
  const shown = all.length > most ? all.sort((a, b) => wanted(b) - wanted(a)).slice(0, most) : all;
  shown.sort((a, b) => byName(a.workload.key, b.workload.key) || byName(a.name, b.name));
  return h(
    "div.pods",
    { key: "pods" },
    shown.map((pod) => tile(board, pod, focus)),
    all.length > most && h("span.muted", {}, `+${number(all.length - most)}`),
  );
}

export function meter(cluster, nodes, resource, { figures = false } = {}) {
  const { taken, whole, share } = cluster.load(nodes, resource);
  const exact = `${amount(resource, taken)} of ${amount(resource, whole)}`;
  return h(
    "div.meter",
    { class: share >= NEARLY_FULL && "full", title: `${resource}: ${exact} requested` },
    h("span", {}, resource === "memory" && !figures ? "mem" : resource),
    h("b", {}, figures ? exact : whole ? `${Math.floor(share * 100)}%` : "–"),
    h("i", { style: `--share: ${Math.min(share, 1)}` }),
  );
}

export const meters = (cluster, nodes) =>
  h(
    "div.meters",
    {},
    ["cpu", "memory", "pods"].map((resource) => meter(cluster, nodes, resource)),
  );

/** What is wrong with a node, as `[word, tone]`, the gravest first. */
export function conditions(cluster, node) {
  return [
    !node.ready && ["NotReady", "bad"],
    node.ready && cluster.silent.has(node.name) && ["Silent", "bad"],
    node.cordoned && ["Cordoned", "caution"],
  ].filter(Boolean);
}

export function taintChip(taint) {
  const split = taint.lastIndexOf(":");
  const [key, effect] = [taint.slice(0, split), taint.slice(split + 1)];
  const short = key.replace(/^node(-role)?\.kubernetes\.io\//, "");
  return h(
    "span.taint",
    { class: effect === "NoExecute" && "evicts", title: taint },
    h("span", {}, short),
    `:${effect}`,
  );
}

/** Command lines, with a button that copies them. */
export function commands(lines, action) {
  const onclick = async ({ currentTarget: button }) => {
    getSelection().selectAllChildren(button.parentElement.previousSibling);
    const copied = await navigator.clipboard?.writeText(lines.join("\n")).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "Selected";
  };
  return (
    lines.length > 0 &&
    h("div.commands", {}, h("pre", {}, lines.join("\n")), h("div", {}, h("button", { onclick }, "Copy"), action))
  );
}

export const panel = (title, attributes, ...children) =>
  h("section.panel", { key: title, "aria-label": title, ...attributes }, h("h2", {}, title), children);
