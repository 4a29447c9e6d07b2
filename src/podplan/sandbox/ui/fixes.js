// The fixes of a Pending pod, and what became of the one that was applied.

import { blockList } from "../../report/html/assets/blocks.js";
import { wanted } from "../../report/html/assets/cluster.js";
import { h } from "../../report/html/assets/dom.js";
import { number } from "../../report/html/assets/words.js";

function searchStatus(explainer, search) {
  if (search?.state === "failed") return "The sandbox did not answer.";
  if (search?.state !== "done") return "";
  if (search.outdated) return "That fix no longer works, and was not applied.";
  if (!search.found) return "No fix was found.";
  return explainer.isStale(search) ? "The cluster has changed since. Apply will first try the fix again." : "";
}

/** `apply(pod, steps)` is called when a fix's button is pressed. */
export function fixesPanel(board, explainer, pod, apply) {
  const search = explainer.searchFor(pod);
  const trying = search?.state === "trying";
  const unlessTrying = (action) => ({ "aria-disabled": trying, onclick: trying ? null : action });
  const commandAction = (steps) => h("button.primary", unlessTrying(() => apply(pod, steps)), "Apply");
  const label = search ? "Try again" : "Try fixes";
  const tryButton = { class: !search && "primary", ...unlessTrying(() => explainer.tryFixes(pod)) };
  return h(
    "div.blocks",
    { key: "fixes" },
    h(
      "div.row",
      { key: "search" },
      h("button", tryButton, trying ? "Trying…" : label),
      h("p.muted", { "aria-live": "polite" }, searchStatus(explainer, search)),
    ),
    search?.blocks && blockList(board, search.blocks, { key: `fixes/${pod.key}`, commandAction }),
  );
}

/** Says how a workload is doing since a fix was applied to it. */
export function appliedNotice(workload) {
  const works = workload.waiting === 0 && workload.ready >= wanted(workload);
  const counts = `${number(workload.ready)} of ${number(wanted(workload))} ready`;
  const text = works ? `It worked: ${counts}.` : `So far ${counts}, and ${number(workload.waiting)} Pending.`;
  return h("p.callout", { key: "applied", class: works ? "good" : "caution" }, h("b", {}, "Fix applied. "), text);
}
