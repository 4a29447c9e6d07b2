// The sandbox's page.

import { Board } from "../../report/html/assets/board.js";
import { inspector } from "../../report/html/assets/inspector.js";
import { caveats, columns, topBar } from "../../report/html/assets/layout.js";
import { panel } from "../../report/html/assets/parts.js";
import { clock, nodeActions, prompt, taintAction } from "./controls.js";
import { askWhy, follow, runStep } from "./sandbox.js";

let [latest, connected, lastStep, verdict, explaining] = [null, false, null, null, false];

async function run(line) {
  lastStep = { command: line, output: "…" };
  board.draw();
  lastStep = await runStep(line);
  board.draw();
  hurry();
}

/** One question at a time, and again if the cluster or the selection has moved on meanwhile. */
async function explain() {
  const [pod, version] = [board.pod?.key, latest?.version];
  if (!pod || explaining) return;
  explaining = true;
  verdict = await askWhy({ pod }).catch(() => null);
  explaining = false;
  board.draw();
  if (pod !== board.pod?.key || version !== latest.version) explain();
}

function view(board) {
  if (!latest) return [];
  const extras = {
    hint: "Choose a pod to see why it is where it is, or a node to taint, drain or fail it.",
    nodeActions: (node) => nodeActions(run, node, board.cluster.silent.has(node.name)),
    taintAction: (node, taint) => taintAction(run, node, taint),
  };
  return [
    topBar(board, "sandbox", latest.setting, clock(run, latest, connected)),
    caveats(latest.setting, latest.warnings),
    columns(board, { side: [inspector(board, extras), panel("Step", {}, prompt(run, lastStep))] }),
  ];
}

function receive(update) {
  const changed = update && (update.whole || update.version !== latest.version);
  connected = Boolean(update);
  if (update) {
    if (update.whole) board.cluster.clear();
    board.cluster.apply(update.frame);
    board.cluster.silent = new Set(update.silent);
    latest = update;
  }
  board.draw();
  if (changed) explain();
}

const board = new Board(view);
board.verdictOf = (pod) => (verdict?.pods.includes(pod.key) ? verdict : undefined);
board.onSelect = explain;
const hurry = follow(receive);
