// Draws the blocks of a page, which report/text/page.py defines. It adds no fact of its own.

import { h } from "./dom.js";
import { commands, folded } from "./parts.js";
import { styledSpans, styledText } from "./text.js";
import { timelineRows } from "./timeline.js";

const MAX_ROWS = 15;
const MAX_EVENTS = 40;
const MAX_BLOCKS = 60;
/** A label that is no longer than this is only the terminal's indent. */
const MAX_INDENT = 4;
const PERCENTAGE = /^\d+%$/;

/** Puts content to the right of its label. A wide, blank label continues the labelled block above. */
function labelled([label], content) {
  if (label.length <= MAX_INDENT) return content;
  return h("div.labelled", {}, h("b", {}, label.trim()), content);
}

function paragraph(board, { label, spans }) {
  return labelled(label, h("p", {}, styledSpans(board, spans)));
}

function commandLines(board, { label, lines }, { commandAction }) {
  const texts = lines.map(([text]) => text);
  return labelled(label, commands(board, texts, { action: commandAction?.(texts) }));
}

function cell(board, span, heading) {
  const [text] = span;
  const bar = PERCENTAGE.test(text) && h("i.bar-of-share", { style: `--share: ${Math.min(parseInt(text) / 100, 1)}` });
  return h("td", { "data-heading": heading || null }, styledText(board, span), bar);
}

function table(board, { head, rows }, { key }) {
  const { shown, button } = folded(board, key, rows, MAX_ROWS, "row");
  const heading = (title) => (title ? h("th", { scope: "col" }, title) : h("td", {}));
  const row = (cells) =>
    h(
      "tr",
      { class: cells[0][0] === "" && "continued" },
      cells.map((span, column) => cell(board, span, head[column])),
    );
  return h(
    "div.table",
    { class: head.length === 0 && "headless" },
    h("table", {}, head.length > 0 && h("thead", {}, h("tr", {}, head.map(heading))), h("tbody", {}, shown.map(row))),
    button,
  );
}

function timeline(board, { rows }, { key, rowAttributes }) {
  const { shown, button } = folded(board, key, rows, MAX_EVENTS, "line");
  return h("div", {}, timelineRows(board, shown, rowAttributes), button);
}

function entry(board, block, options) {
  const styles = block.title.map(([, style]) => style);
  const tone = ["bad", "caution", "good"].find((each) => styles.includes(each));
  return h(
    "article.entry",
    { class: tone },
    h("header", {}, h("h3", {}, styledSpans(board, block.title)), options.entryActions?.(block)),
    blockList(board, block.blocks, options),
  );
}

const DRAWERS = { Paragraph: paragraph, CommandLines: commandLines, Table: table, Timeline: timeline, Entry: entry };

/**
 * Draws blocks. `options.key` names them on the page, so that what is unfolded stays so. The other options are
 * functions: `commandAction(lines)` and `entryActions(entry)` give buttons, and `rowAttributes(row)` gives the
 * attributes of a timeline's row.
 */
export function blockList(board, blocks, options) {
  const { shown, button } = folded(board, options.key, blocks, MAX_BLOCKS, "item");
  const draw = (block, index) => DRAWERS[block.type](board, block, { ...options, key: `${options.key}/${index}` });
  return [shown.map(draw), button];
}
