// The rows of a timeline: steps, and what followed them.

import { h } from "./dom.js";
import { plainText } from "./text.js";

/** Gives a row's fields their names. They arrive as an array. */
export function rowFields([seconds, when, subject, [text, style], isStep]) {
  return { seconds, when, subject, text, style, isStep };
}

/** `attributesOf(row)` may give a row's `class`, and an `onclick` for its time. */
export function timelineRows(board, rows, attributesOf = () => ({})) {
  const fields = rows.map(rowFields);
  const draw = (row, index) => {
    const { onclick, class: marked } = attributesOf(row);
    const repeats = !row.isStep && fields[index - 1]?.when === row.when;
    const link = { onclick, tabindex: -1, title: "Show this moment on the map" };
    return h(
      "li.event",
      { class: [row.style, row.isStep && "step", marked] },
      h("time", { class: repeats && "repeated" }, onclick && !repeats ? h("button.link", link, row.when) : row.when),
      h("p", {}, row.subject && h("b", {}, plainText(board, row.subject), " "), plainText(board, row.text)),
    );
  };
  return h("ol.timeline", { "data-roving": "" }, fields.map(draw));
}
