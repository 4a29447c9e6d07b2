// The small pieces that the map and the panels share.

import { inSameGang } from "./cluster.js";
import { h } from "./dom.js";
import { amount, byName, counted, hourly } from "./words.js";

const MAX_TILES = 120;
/** It is not worth a button to fold so few items. */
const FEW = 3;
const LONGEST_COMMANDS = 450;
const FOLDED_COMMANDS = 100;
const NEARLY_FULL = 0.9;

export const badge = (text, tone = "") => h("span.badge", { class: tone }, text);

const STATE_TONES = { Running: "good", Pending: "bad", Failed: "bad", Succeeded: "" };

export const stateBadge = (state) => badge(state, STATE_TONES[state] ?? "caution");

export const swatch = (board, workload) => h("span.swatch", { style: board.paint(workload) });

/** `we` for web, and `ka` for kube-apiserver: colour is never the only sign. */
function initials(name) {
  const [first, second] = name.split("-");
  return second ? first.slice(0, 1) + second.slice(0, 1) : first.slice(0, 2);
}

/** Returns the first `most` items, or all once the reader has asked, with the button that asks. */
export function folded(board, key, items, most, noun) {
  if (items.length <= most + FEW || board.printing) return { shown: items };
  const unfolded = board.isUnfolded(key);
  const text = unfolded ? "Show fewer" : `Show ${counted(items.length - most, `more ${noun}`)}`;
  return {
    shown: unfolded ? items : items.slice(0, most),
    button: h("button.link.more", { key: "more", ...board.unfolds(key) }, text),
  };
}

function tile(board, pod, chosenWorkload) {
  const label = [pod.key, pod.state, pod.gang && `gang ${pod.gang.name}`].filter(Boolean).join(", ");
  const isFaded = chosenWorkload && chosenWorkload !== pod.workload && !inSameGang(board.pod, pod);
  return h(
    "button.pod",
    {
      key: pod.key,
      class: [pod.state.toLowerCase(), pod.gang && "in-gang", isFaded && "faded"],
      style: board.paint(pod.workload),
      title: label,
      "aria-label": label,
      tabindex: -1,
      ...board.selects("pod", pod.key),
    },
    initials(pod.workload.name),
  );
}

/** Pods as tiles. Of too many, those that the reader is looking for come first. `key` names the group. */
export function tiles(board, key, pods, most = MAX_TILES) {
  const chosen = board.workload;
  const interest = (pod) => board.isSelected("pod", pod.key) + (pod.workload === chosen) + (pod.state !== "Succeeded");
  const all = [...pods];
  if (all.length > most) all.sort((a, b) => interest(b) - interest(a));
  const { shown, button } = folded(board, `pods/${key}`, all, most, "pod");
  shown.sort((a, b) => byName(a.workload.key, b.workload.key) || byName(a.name, b.name));
  return h(
    "div.pods",
    { key: "pods" },
    shown.map((pod) => tile(board, pod, chosen)),
    button,
  );
}

export function meter(cluster, nodes, resource, { figures = false } = {}) {
  const { taken, whole, share } = cluster.load(nodes, resource);
  const exact = `${amount(resource, taken)} of ${amount(resource, whole)}`;
  const percentage = whole ? `${Math.floor(share * 100)}%` : "–";
  return h(
    "div.meter",
    { class: [share >= NEARLY_FULL && "full", figures && "figures"], title: `${resource}: ${exact} requested` },
    h("span", {}, resource === "memory" && !figures ? "mem" : resource),
    h("b", {}, figures ? exact : percentage),
    h("i.bar-of-share", { style: `--share: ${Math.min(share, 1)}` }),
  );
}

/** The extended resources that any of these nodes offers, such as nvidia.com/gpu. */
export function extendedResources(nodes) {
  const offered = nodes.flatMap(({ allocatable }) => Object.keys(allocatable).filter((name) => allocatable[name] > 0));
  return [...new Set(offered)].filter((name) => name.includes("/"));
}

/** What these nodes cost together, if each has a price. */
export function priceTag(nodes) {
  if (nodes.some(({ price }) => price === null)) return null;
  const total = nodes.reduce((sum, { price }) => sum + price, 0);
  return h("span.price", { title: "Price by the hour" }, hourly(total));
}

/** What is wrong with a node, as `[word, tone]`, the gravest first. */
export function nodeProblems(cluster, node) {
  return [
    !node.ready && ["NotReady", "bad"],
    node.ready && cluster.silent.has(node.name) && ["Silent", "bad"],
    ...node.conditions.map((condition) => [condition, "bad"]),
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

/** Command lines, with a button that copies them. Long ones are folded. */
export function commands(board, lines, { action, longest = LONGEST_COMMANDS } = {}) {
  const text = lines.join("\n");
  const isLong = text.length > longest && !board.printing;
  const isFolded = isLong && !board.isUnfolded(text);
  const copy = async ({ currentTarget: button }) => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      const shown = button.parentElement.previousSibling;
      if (isFolded) board.unfolds(text).onclick();
      getSelection().selectAllChildren(shown);
      button.textContent = "Selected";
    }
  };
  return h(
    "div.commands",
    {},
    h("pre", {}, isFolded ? `${text.slice(0, FOLDED_COMMANDS)}…` : text),
    h(
      "div",
      {},
      action,
      h("button", { onclick: copy }, "Copy"),
      isLong && h("button", board.unfolds(text), isFolded ? "Show" : "Fold"),
    ),
  );
}

export const panel = (title, attributes, ...children) =>
  h("section.panel", { key: title, "aria-label": title, tabindex: -1, ...attributes }, h("h2", {}, title), children);
