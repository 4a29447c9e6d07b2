// A report: draws the data that its file holds.

import { Board } from "./board.js";
import { h } from "./dom.js";
import { inspector } from "./inspector.js";
import { itemList, smallPrint } from "./items.js";
import { caveats, columns, topBar } from "./layout.js";
import { scrubber } from "./plot.js";
import { Replay } from "./replay.js";
import { replayTimeline, revealPresent } from "./timeline.js";

const report = JSON.parse(document.getElementById("data").textContent);
const { command, items } = report;

/** The item that is open, and what takes its scene off the map again. */
let chosen = null;
let leaveScene = null;

function verdictOf(pod) {
  if (replay && replay.index < replay.last) return undefined; // explanations are of the end
  return (chosen?.scene ?? report).verdicts.find(({ pods }) => pods.includes(pod.key));
}

function choose(item) {
  leaveScene?.();
  chosen = item;
  leaveScene = item?.scene && board.cluster.apply(item.scene.frame);
  if (item?.pod) replay?.seek(replay.last);
  board.flagged = new Set(item?.nodes);
  const drawn = board.cluster.workloads.has(item?.workload);
  board.select(item?.pod ? { kind: "pod", key: item.pod } : drawn ? { kind: "workload", key: item.workload } : null);
}

function seek(index) {
  replay.seek(index);
  board.draw();
  revealPresent();
}

/** Says that the map is not of the cluster as it stands. */
const sceneNote = () =>
  h(
    "p.callout.caution",
    { key: "scene" },
    "The map shows where this finding's replay ends. ",
    h("button.link", { onclick: () => choose(null) }, "Show the cluster as it stands"),
  );

function view() {
  const headlined = command === "why" && items.length === 1 && board.selected("pod", items[0].pod);
  const title = { check: "Findings", why: "Pods" }[command] ?? "Faults";
  const side = [
    items.length > 0 && !headlined && itemList(board, title, items, chosen, choose),
    (board.selection || !replay) && inspector(board),
    replay && replayTimeline(replay, seek),
    report.sections.map((section) => smallPrint(section, !items.length || Boolean(replay))),
  ];
  const above = replay ? scrubber(board, replay, seek) : chosen?.scene && sceneNote();
  return [
    topBar(board, command, report.setting),
    h("h1.headline", { class: report.tone }, report.headline),
    caveats(report.setting, report.warnings),
    columns(board, { above, side, wide: command === "why" || command === "check" }),
  ];
}

const board = new Board(view);
board.cluster.apply(report.frame);
board.featured = new Set(report.featured);
board.verdictOf = verdictOf;
const replay = report.replay && new Replay(board.cluster, report.replay);
choose(replay ? null : items[0]);
