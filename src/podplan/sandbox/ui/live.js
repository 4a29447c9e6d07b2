// The sandbox's page.

import { Board } from "../../report/html/assets/board.js";
import { h } from "../../report/html/assets/dom.js";
import { inspector } from "../../report/html/assets/inspector.js";
import { caveats, columns, topBar } from "../../report/html/assets/layout.js";
import { panel } from "../../report/html/assets/parts.js";
import { liveTimeline } from "../../report/html/assets/timeline.js";
import { clock, nodeActions, prompt, taintAction, tick } from "./controls.js";
import { askWhy, follow, runStep } from "./sandbox.js";

const KEPT_LINES = 200;
const FEW_NODES = 9;

let latest = null;
let connected = false;
let lines = [];
let lastStep = null;
/** The last answer about a pod, with the question that it answers. */
let explained = {};
let explaining = false;
/** Trying fixes takes a while, so it is done on request, for one pod in one state of the cluster. */
let fixesWanted = null;

/** Runs steps in order, up to the first that fails. */
async function run(...steps) {
  for (const line of steps) {
    lastStep = { command: line, output: "…" };
    board.draw();
    lastStep = await runStep(line);
    if (!lastStep.ok) break;
  }
  board.draw();
  hurry();
}

const subject = () => `${board.pod?.key} at ${latest.cursor.version}`;

/** One question at a time, and another if the cluster or the selection has moved on meanwhile. */
async function explain() {
  if (explaining) return;
  explaining = true;
  while (board.pod && (explained.subject !== subject() || (fixesWanted === subject() && !explained.fixes))) {
    const asked = { subject: subject(), fixes: fixesWanted === subject() };
    const verdict = await askWhy({ pod: board.pod.key, ...(asked.fixes && { fixes: "" }) }).catch(() => null);
    explained = { ...asked, verdict };
    board.draw();
  }
  explaining = false;
}

function offerOfFixes() {
  const trying = fixesWanted === subject();
  const onclick = () => {
    fixesWanted = subject();
    board.draw();
    explain();
  };
  return !explained.fixes && h("div.row", {}, h("button", { onclick }, trying ? "Trying…" : "Try fixes"));
}

function view() {
  if (!latest) return [h("p.caveats", {}, "The sandbox does not answer.")];
  const extras = {
    hint: "Choose a pod to see why it is where it is, or a node to taint, drain or fail it.",
    nodeActions: (node) => nodeActions(run, node, board.cluster.silent.has(node.name)),
    taintAction: (node, taint) => taintAction(run, node, taint),
    fixAction: (steps) => h("button", { onclick: () => run(...steps) }, "Apply"),
    offer: offerOfFixes(),
  };
  // A few nodes leave room under the map.
  const roomy = board.cluster.nodes.size <= FEW_NODES;
  const timeline = liveTimeline(lines);
  const side = [panel("Step", {}, prompt(run, lastStep)), !roomy && timeline];
  return [
    topBar(board, "sandbox", latest.setting, clock(run, latest, connected)),
    caveats(latest.setting, latest.warnings),
    columns(board, { below: roomy && timeline, side: [inspector(board, extras), side] }),
  ];
}

function receive(update) {
  const timeless = (some) => JSON.stringify([some.cursor, some.silent, some.warnings]);
  if (connected && update && timeless(update) === timeless(latest)) {
    latest = update;
    return tick(update.seconds); // a large map is not drawn again each second
  }
  connected = Boolean(update);
  if (update) {
    const { cluster } = board;
    if (update.whole) cluster.clear();
    cluster.apply(update.frame);
    cluster.silent = new Set(update.silent);
    const first = update.cursor.lines - update.lines.length;
    const told = update.lines.map((line, n) => ({ ...line, number: first + n }));
    lines = [...(update.whole ? [] : lines), ...told].slice(-KEPT_LINES);
    latest = update;
  }
  board.draw();
  if (update) explain();
}

const board = new Board(view);
board.verdictOf = (pod) => (explained.verdict?.pods.includes(pod.key) ? explained.verdict : undefined);
board.onSelect = explain;
const hurry = follow(receive);
