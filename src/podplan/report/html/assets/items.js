// The list of faults or findings, and the small print under it.

import { h } from "./dom.js";
import { badge, commands, panel } from "./parts.js";
import { fix } from "./verdict.js";
import { number } from "./words.js";

const MOST = 200;

function row(item, chosen, choose) {
  return h(
    "li",
    { class: chosen && "chosen" },
    h(
      "button.item",
      { "aria-pressed": chosen, onclick: () => choose(chosen ? null : item) },
      h("b", {}, item.title),
      badge(item.label, item.tone),
    ),
    item.messages.map((message) => h("p", {}, message)),
    chosen && [
      item.source && h("p.message", {}, item.source),
      item.fix && fix(item.fix),
      item.replay && [h("h4", {}, "Replay"), commands([item.replay])],
    ],
  );
}

export function itemList(board, title, items, chosen, choose) {
  const shown = board.unfolded.has("items") ? items : items.slice(0, MOST);
  return panel(
    title,
    {},
    h(
      "ul.items",
      {},
      shown.map((item) => row(item, item === chosen, choose)),
    ),
    shown.length < items.length && h("button.link", board.unfolds("items"), `Show all ${number(items.length)}`),
  );
}

export function smallPrint({ title, rows }, open) {
  const list = h(
    "dl.facts.small",
    {},
    rows.map(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]),
  );
  return h("details.panel", { key: title, open: open && "" }, h("summary", {}, title), list);
}
