// The sandbox's page.

import { Board } from "../../report/html/assets/board.js";
import { waiting, wanted } from "../../report/html/assets/cluster.js";
import { h } from "../../report/html/assets/dom.js";
import { inspector } from "../../report/html/assets/inspector.js";
import { caveats, picture, topBar } from "../../report/html/assets/layout.js";
import { panel } from "../../report/html/assets/parts.js";
import { counted } from "../../report/html/assets/words.js";
import { clock, comingNotice, nodeActions, taintAction, tick } from "./controls.js";
import { lessonList, lessonNote, welcome } from "./examples.js";
import { Explainer } from "./explainer.js";
import { appliedNotice, fixesPanel } from "./fixes.js";
import { follow } from "./sandbox.js";
import { lastOutput, stepBox, Steps } from "./steps.js";
import { LiveTimeline } from "./timeline.js";

/** So few nodes leave room under the map for the timeline. */
const FEW_NODES = 9;

let latest = null;
let connected = false;
/** The workload to which a fix was applied, while it stays selected. */
let fixedWorkload = null;
/** The results on show when the details were opened. They are not about what the details show. */
let earlierResults = null;
/** The example that was last started. */
let lesson = null;

function startLesson(chosen) {
  lesson = chosen;
  document.querySelector(".examples")?.removeAttribute("open");
  steps.run(...lesson.steps);
}

function dismissLesson() {
  lesson = null;
  board.draw();
}

async function applyFix(pod, lines) {
  if (!(await explainer.stillWorks(pod, lines)) || !(await steps.run(...lines))) return;
  board.select({ kind: "workload", key: pod.workload.key });
  fixedWorkload = pod.workload;
  board.draw();
}

/** What the live page adds to the details. A sandbox that does not answer gets no controls. */
function controls() {
  if (!connected) return {};
  const coming = (workload) => comingNotice(steps.run, board.cluster, workload, () => latest.seconds);
  return {
    nodeActions: (node) => nodeActions(steps.run, node, board.cluster.silent.has(node.name)),
    taintAction: (node, taint) => taintAction(steps.run, node, taint),
    fixes: (pod) => fixesPanel(board, explainer, pod, applyFix),
    podNotice: (pod) => [
      explainer.failed && h("p.callout.caution", { key: "failed" }, "No explanation yet. Asking again…"),
      waiting(pod) && coming(pod.workload),
    ],
    workloadNotice: (workload) => [workload === fixedWorkload && appliedNotice(workload), coming(workload)],
    footer: steps.results !== earlierResults && lastOutput(steps),
  };
}

function disconnected() {
  return h(
    "p.callout.bad",
    { key: "disconnected", role: "alert" },
    h("b", {}, "The sandbox does not answer. "),
    "This is the last that was seen of it. If you restarted it, open the new address that podplan serve printed.",
  );
}

function foldedCaveats({ summary, warnings }) {
  const counts = [
    warnings.length > 0 && counted(warnings.length, "warning"),
    summary.assumptions.length > 0 && counted(summary.assumptions.length, "assumption"),
  ].filter(Boolean);
  const heading = h("summary", {}, counts.join(" and "));
  return counts.length > 0 && h("details", { key: "caveats" }, heading, caveats(board, summary, warnings));
}

function isEmpty(cluster) {
  const isInUse = (workload) => workload.pods.size > 0 || wanted(workload) > 0;
  return ![...cluster.workloads.values()].some(isInUse);
}

function view() {
  if (!latest) return [h("main", {}, disconnected())];
  const { cluster } = board;
  const [empty, roomy] = [isEmpty(cluster), cluster.nodes.size <= FEW_NODES];
  const brand = h("h1.brand", {}, h("b", {}, "podplan"), " sandbox");
  const lessons = lessonList(cluster, startLesson);
  const examples = h("details.examples", { key: "examples" }, h("summary", {}, "Examples"), lessons);
  const hint = "Select a pod to see why it is where it is, or a node to taint, drain or fail it.";
  return [
    topBar(board, brand, latest.summary, connected ? clock(steps.run, latest) : disconnected()),
    h(
      "main.live",
      { key: "main", tabindex: -1 },
      h(
        "div.picture",
        { key: "picture" },
        connected && empty && welcome(cluster, startLesson),
        lesson && !empty && lessonNote(lesson, dismissLesson),
        foldedCaveats(latest),
        picture(board),
        roomy && timeline.draw(board),
      ),
      h(
        "div.side",
        { key: "side" },
        inspector(board, controls()) ?? h("p.hint", { key: "hint" }, hint),
        panel("Step", { class: "step-box" }, stepBox(board, steps), !empty && examples),
        !roomy && timeline.draw(board),
      ),
    ),
  ];
}

function show(update) {
  const { cluster } = board;
  if (update.whole) cluster.clear();
  cluster.apply(update.frame);
  cluster.silent = new Set(update.silent);
  cluster.coming = update.coming;
  timeline.receive(update);
}

/** Takes an update, or null if the sandbox did not answer. */
function receive(update) {
  const withoutTime = ({ cursor, silent, warnings }) => JSON.stringify([cursor, silent, warnings]);
  const onlyTimePassed = connected && update && withoutTime(update) === withoutTime(latest);
  connected = Boolean(update);
  if (update) {
    latest = update;
    if (!onlyTimePassed) show(update);
    explainer.refresh(update.cursor.version);
  } else {
    explainer.forget();
  }
  if (onlyTimePassed) tick(update.seconds); // a large map is not drawn again each second
  else board.draw();
}

const board = new Board(view);
const explainer = new Explainer(board);
const timeline = new LiveTimeline();
const steps = new Steps(() => {
  board.draw();
  hurry();
});
board.explanationOf = (pod) => explainer.explanationOf(pod);
board.onSelect = () => {
  [fixedWorkload, earlierResults] = [null, steps.results];
  if (connected) explainer.refresh();
};
const hurry = follow(receive);
