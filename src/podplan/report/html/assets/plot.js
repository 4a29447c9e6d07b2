// The scrubber, and under it a plot of ready replicas for each workload that gained or lost some.

import { h, svg } from "./dom.js";
import { folded, swatch } from "./parts.js";
import { rowFields, timelineRows } from "./timeline.js";
import { duration, titled } from "./words.js";

const MAX_PLOTS = 3;
const MAX_EVENTS = 200;
const MAX_TICKS = 3;

function plot(board, replay, seek, { workload, ready, caption: [caption, tone] }) {
  const most = ready.reduce((greatest, [, count]) => Math.max(greatest, count), 1);
  const [[, first], ...later] = ready;
  const changes = later.map(([seconds, count]) => `H${replay.momentAt(seconds)}V${most - count}`);
  const line = `M0,${most - first}${changes.join("")}H${replay.last}`;
  const scrub = ({ buttons, clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    if (buttons) seek(Math.round(((clientX - left) / width) * replay.last));
  };
  const name = titled(workload.namespace, workload.name);
  return h(
    "div.track",
    { key: workload.key },
    h(
      "div",
      {},
      h(
        "button.chip",
        board.selects("workload", workload.key),
        swatch(board, workload),
        h("span", {}, name),
      ),
      h("small", {}, `${workload.ready} ready; `, h("span", { class: tone }, caption)),
    ),
    svg(
      "svg",
      {
        viewBox: `0 0 ${replay.last} ${most}`,
        preserveAspectRatio: "none",
        style: board.paint(workload),
        role: "img",
        "aria-label": `Ready replicas of ${name}: ${caption}`,
        onpointerdown: scrub,
        onpointermove: scrub,
      },
      svg("path.floor", { d: `M0,${most}H${replay.last}` }),
      svg("path.area", { d: `${line}V${most}H0Z` }),
      svg("path.ready", { d: line }),
      svg("path.cursor", { d: `M${replay.index},0V${most}` }),
    ),
  );
}

function ticks({ moments, last }) {
  const stride = Math.ceil(last / MAX_TICKS);
  const labelled = (n) => n === last || (n % stride === 0 && last - n > stride * 0.75);
  const tick = ({ seconds }, n) =>
    labelled(n) && h("span", { style: `--at: ${n / last}` }, n ? duration(seconds) : "before");
  return h("div.ticks", {}, moments.map(tick));
}

/** `rows` are those of the timeline. The first of the present moment are shown under the plots. */
export function scrubber(board, replay, seek, rows) {
  const now = replay.index ? duration(replay.moments[replay.index].seconds) : "before";
  const series = replay.plots.map((each) => ({
    ...each,
    workload: board.cluster.workload(each.namespace, each.workload),
  }));
  const { shown, button } = folded(board, "plots", series, MAX_PLOTS, "workload");
  const plotted = series.filter((one) => shown.includes(one) || one.workload === board.workload);
  const present = rows.filter((row) => replay.index > 0 && replay.momentAt(rowFields(row).seconds) === replay.index);
  const events = timelineRows(board, present.slice(0, MAX_EVENTS));
  const note = series.length
    ? "Ready replicas. Moments are evenly spaced, not to scale."
    : "No count of ready replicas changes.";
  return h(
    "section.panel.replay",
    { key: "replay", "aria-label": "Replay" },
    h(
      "div.track",
      {},
      h("time.clock", {}, now),
      h(
        "div",
        {},
        h("input", {
          type: "range",
          max: replay.last,
          value: replay.index,
          "aria-label": "Moment",
          "aria-valuetext": now,
          oninput: ({ target }) => seek(target.valueAsNumber),
        }),
        ticks(replay),
      ),
    ),
    plotted.map((one) => plot(board, replay, seek, one)),
    h("p.key", { key: "note" }, note, button),
    h("div.moment", { key: "moment", tabindex: 0, role: "group", "aria-label": "At this moment" }, events),
  );
}
