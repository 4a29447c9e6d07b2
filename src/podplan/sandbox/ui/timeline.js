// The live timeline. Its newest line stays in view, and the earlier ones can be unfolded.

import { h } from "../../report/html/assets/dom.js";
import { folded, panel } from "../../report/html/assets/parts.js";
import { timelineRows } from "../../report/html/assets/timeline.js";
import { counted } from "../../report/html/assets/words.js";

const MAX_SHOWN = 100;
const MAX_KEPT = 5000;

export class LiveTimeline {
  #rows = [];
  #written = 0;

  receive({ whole, lines, cursor }) {
    this.#rows = (whole ? lines : this.#rows.concat(lines)).slice(-MAX_KEPT);
    this.#written = cursor.lines;
  }

  draw(board) {
    if (this.#rows.length === 0) return panel("Timeline", {}, h("p.muted", {}, "Nothing has happened yet."));
    const { shown, button } = folded(board, "timeline", this.#rows.toReversed(), MAX_SHOWN, "line");
    const dropped = this.#written - this.#rows.length;
    const content = h(
      "div",
      {},
      dropped > 0 && h("p.muted", { key: "dropped" }, `No longer kept: ${counted(dropped, "earlier line")}.`),
      button,
      h("div", { key: "rows" }, timelineRows(board, shown.toReversed())),
    );
    return panel("Timeline", {}, h("div.newest-last", { tabindex: 0, role: "group", "aria-label": "Events" }, content));
  }
}
