// What happened, a line for each thing.

import { h } from "./dom.js";
import { panel } from "./parts.js";
import { duration } from "./words.js";

const REACH = 150; // moments on either side of the present one

function lineRow({ seconds, subject, text, tone, step }, before, attributes = {}) {
  return h(
    attributes.onclick ? "button.entry" : "div.entry",
    { ...attributes, class: [step && "step", attributes.class] },
    h("time", { class: before?.seconds === seconds && !step && "again" }, duration(seconds)),
    h("i", { class: tone }),
    h("span", { title: text }, subject && h("b", {}, `${subject} `), text),
  );
}

/** The newest line stays in view. */
export function liveTimeline(lines) {
  const rows = lines.map((line, n) => lineRow(line, lines[n - 1], { key: `line ${line.number}` }));
  const list = h(
    "div.timeline.newest-last",
    { tabindex: 0, role: "group", "aria-label": "Happenings" },
    h("div", {}, rows),
  );
  return panel("Timeline", {}, lines.length ? list : h("p.muted", {}, "Nothing has happened yet."));
}

/** Each line goes to its moment. */
export function replayTimeline({ moments, index: present }, seek) {
  const rows = ({ lines }, index) =>
    Math.abs(index - present) <= REACH &&
    lines.map((line, n) =>
      lineRow(line, lines[n - 1], {
        key: `line ${index} ${n}`,
        class: index > present && "ahead",
        "aria-current": index === present,
        tabindex: -1,
        onclick: () => seek(index),
      }),
    );
  const quiet = moments.every(({ lines }) => !lines.length) && h("p.muted", {}, "Nothing happened.");
  return panel("Timeline", {}, quiet || h("div.timeline", { "data-roving": "" }, moments.map(rows)));
}

/** Scrolls the list, and not the page, to the present moment. */
export function revealPresent() {
  const row = document.querySelector(".timeline [aria-current=true]");
  const list = row?.parentElement;
  if (
    row &&
    (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight)
  ) {
    list.scrollTop = row.offsetTop - list.clientHeight / 3;
  }
}
