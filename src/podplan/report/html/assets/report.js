// A report: its sections, beside a map that shows what the chosen entry is about.

import { blockList } from "./blocks.js";
import { Board } from "./board.js";
import { waiting } from "./cluster.js";
import { h } from "./dom.js";
import { inspector } from "./inspector.js";
import { caveats, picture, topBar } from "./layout.js";
import { scrubber } from "./plot.js";
import { Replay } from "./replay.js";

const report = JSON.parse(document.getElementById("data").textContent);
const blocks = report.sections.flatMap((section) => section.blocks);
/** The rows of the last timeline, which is the one with every event. */
const events = blocks.findLast((block) => block.type === "Timeline")?.rows ?? [];

/** Takes the chosen finding's scene, which is the cluster after its steps, off the map again. */
let leaveScene = null;

const sceneOf = (subject) => report.scenes[`${subject?.rule} ${subject?.workload}`];

function explanationOf(pod) {
  if (replay && replay.index < replay.last) return undefined; // explanations are of the end
  return (sceneOf(board.subject) ?? report).explanations.find(({ pods }) => pods.includes(pod.key));
}

/** Shows on the map what an entry is about or, for null, the cluster as it stands. */
function choose(subject) {
  leaveScene?.();
  const scene = sceneOf(subject);
  leaveScene = scene && board.cluster.apply(scene.frame);
  if (subject) replay?.seek(replay.last);
  board.subject = subject;
  board.select(null);
}

/** Brings the map into view. On a wide screen it is there already. */
function revealMap() {
  const { top } = document.querySelector(".picture").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) document.querySelector(".picture").scrollIntoView();
}

function seek(index) {
  replay.seek(index);
  board.draw();
}

function entryActions({ subject }) {
  if (!subject.workload && !subject.nodes.length) return null;
  const chosen = board.subject === subject;
  const show = () => {
    choose(chosen ? null : subject);
    if (!chosen) revealMap();
  };
  const pods = board.cluster.workloads.get(subject.workload)?.pods ?? [];
  const podsAreOnMap = chosen || !sceneOf(subject);
  const pending = !subject.pod && podsAreOnMap && [...pods].find(waiting);
  const explain = () => {
    choose(subject);
    board.select({ kind: "pod", key: pending.key });
  };
  return h(
    "div.actions",
    {},
    pending && h("button", { key: "why", "data-opens": "", onclick: explain }, "Why"),
    h("button", { key: "show", "aria-pressed": chosen, onclick: show }, "Show on map"),
  );
}

function rowAttributes({ seconds }) {
  const index = replay.momentAt(seconds);
  const onclick = () => {
    seek(index);
    revealMap();
  };
  return { onclick, class: index === replay.index && replay.index < replay.last && "present" };
}

function section({ title, blocks: content }) {
  const options = {
    key: `section/${title}`,
    entryActions,
    rowAttributes: replay ? rowAttributes : undefined,
  };
  return h(
    "section.blocks",
    { key: options.key, "aria-label": title || "Answer" },
    title ? h("h2", {}, title) : h("h2.unseen", {}, "Answer"),
    blockList(board, content, options),
  );
}

const sections = (rank) => report.sections.filter((each) => each.rank === rank).map(section);

/** Says that the map is not of the cluster as it stands. */
function sceneNote() {
  return h(
    "p.callout.caution",
    { key: "scene" },
    `The map shows where the replay of ${board.subject.rule} ends. `,
    h("button.link", { onclick: () => choose(null) }, "Show the cluster as it stands"),
  );
}

function view() {
  const [headline, tone] = report.title;
  const brand = h("span.brand", {}, h("b", {}, "podplan"), ` ${report.command}`);
  return [
    topBar(board, brand, report.summary),
    h(
      "main.report",
      { key: "main", tabindex: -1 },
      h(
        "div.answer",
        { key: "answer" },
        h("h1", { class: tone }, headline || `podplan ${report.command}`),
        sections("answer"),
        caveats(board, report.summary, report.warnings),
        sections("detail"),
      ),
      h(
        "div.picture",
        { key: "picture" },
        replay && scrubber(board, replay, seek, events),
        sceneOf(board.subject) && sceneNote(),
        picture(board),
      ),
      inspector(board),
      h("div.evidence", { key: "evidence" }, sections("evidence")),
    ),
  ];
}

const board = new Board(view);
board.cluster.apply(report.frame);
board.featured = new Set(report.featured);
board.explanationOf = explanationOf;
board.onEscape = () => choose(null);
const replay = report.replay && new Replay(board.cluster, report.replay);
const firstEntry = blocks.find((block) => block.type === "Entry");
choose(replay || !firstEntry ? null : firstEntry.subject);
