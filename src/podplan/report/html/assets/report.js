// A report: draws the data that its file holds.

import { Board } from "./board.js";
import { waiting } from "./cluster.js";
import { h } from "./dom.js";
import { inspector } from "./inspector.js";
import { caveats, columns, topBar } from "./layout.js";
import { badge, commands, panel } from "./parts.js";
import { quoted, titled } from "./words.js";

const report = JSON.parse(document.getElementById("data").textContent);
const verdicts = new Map(report.verdicts.flatMap((verdict) => verdict.pods.map((key) => [key, verdict])));

const subjectOf = ({ namespace, workload, pod }) =>
  pod ? { kind: "pod", key: `${namespace}/${pod}` } : { kind: "workload", key: `${namespace}/${workload}` };

function itemRow(board, item) {
  const { kind, key } = subjectOf(item);
  return h(
    "li",
    {},
    h(
      "button.item",
      { tabindex: -1, ...board.selects(kind, key) },
      h("b", {}, titled(item.namespace, item.workload)),
      badge(item.label, item.tone),
    ),
    !item.pod && item.messages.map((message) => h("p", {}, message)),
  );
}

const unexplained = (pod) => [
  h("p.muted", {}, waiting(pod) ? "To see why it waits:" : "To see why it is there:"),
  commands([`podplan why ${quoted(pod.key)} …`]),
];

function view(board) {
  const { items } = report;
  const said = report.command === "why" && items.length === 1 && board.selection && items[0].pod;
  const side = [
    items.length > 0 && !said && panel("Faults", {}, h("ul.items", { "data-roving": "" }, items.map((item) => itemRow(board, item)))),
    inspector(board, { unexplained }),
  ];
  return [
    topBar(board, report.command, report.setting),
    h("h1.headline", { class: report.tone }, report.headline),
    caveats(report.setting, report.warnings),
    columns(board, { side, wide: report.command === "why" && items.length > 0 }),
  ];
}

const board = new Board(view);
board.cluster.apply(report.frame);
board.featured = new Set(report.featured);
board.verdictOf = (pod) => verdicts.get(pod.key);
for (const item of report.items) board.cluster.workload(item.namespace, item.workload);
board.select(report.items[0]?.pod ? subjectOf(report.items[0]) : null);
