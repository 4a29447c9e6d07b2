// The buttons. Each one runs a step, and has that step as its tooltip.

import { h } from "../../report/html/assets/dom.js";
import { badge } from "../../report/html/assets/parts.js";
import { arrivals, duration, quoted } from "../../report/html/assets/words.js";

const WAITS = ["10s", "1m", "5m"];
const EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"];

const stepButton = (run, text, line) => h("button", { title: line, onclick: () => run(line) }, text);

export function form(key, onValues, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    onValues(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h("form.row", { key, onsubmit }, fields);
}

export const textField = (name, label, placeholder) =>
  h("input", { name, "aria-label": label, placeholder, required: "", autocomplete: "off", spellcheck: "false" });

export function clock(run, { seconds, speed }) {
  const waitButton = (time) =>
    h("button", { title: `wait ${time}`, "data-repeats": "", onclick: () => run(`wait ${time}`) }, `+${time}`);
  return h(
    "div.row.clock-controls",
    { key: "clock", role: "group", "aria-label": "Clock" },
    badge(speed ? `${speed}× speed` : "clock stopped"),
    h("time.clock", { title: "Time since the sandbox began" }, duration(seconds)),
    WAITS.map(waitButton),
  );
}

/** Says which nodes are on their way for a workload's pods, with a button that waits for the first. */
export function comingNotice(run, { coming }, workload, secondsNow) {
  const nodes = coming.filter(({ workloads }) => workloads.includes(workload.key));
  if (nodes.length === 0) return null;
  const first = Math.min(...nodes.map(({ seconds }) => seconds));
  const wait = () => run(`wait ${duration(Math.max(Math.ceil(first - secondsNow()), 1))}`);
  return h(
    "p.callout.note",
    { key: "coming" },
    h("b", {}, "The autoscaler is adding "),
    `${arrivals(nodes).join("; ")}. `,
    h("button.link", { onclick: wait }, "Skip ahead"),
  );
}

/** Sets the clock without drawing the page again. */
export function tick(seconds) {
  document.querySelector(".clock").textContent = duration(seconds);
}

export function nodeActions(run, node, silent) {
  const name = quoted(node.name);
  const addTaint = async ({ taint, effect }, element) => {
    const whole = taint.includes(":") ? taint.trim() : `${taint.trim()}:${effect}`; // as in kubectl, or from the menu
    if (await run(`kubectl taint node ${name} ${quoted(whole)}`)) element.elements.taint.value = "";
  };
  const isDown = silent || !node.ready;
  const recover = stepButton(run, "Recover", `recover node ${name}`);
  return [
    h(
      "div.row",
      { key: "actions" },
      node.cordoned
        ? stepButton(run, "Uncordon", `kubectl uncordon ${name}`)
        : stepButton(run, "Cordon", `kubectl cordon ${name}`),
      stepButton(run, "Drain", `kubectl drain ${name} --ignore-daemonsets --delete-emptydir-data --timeout=1m`),
      isDown ? recover : stepButton(run, "Fail", `fail node ${name}`),
      !isDown && node.conditions.length > 0 && recover,
    ),
    form(
      "taint",
      addTaint,
      textField("taint", "Taint's key and value", "key=value"),
      h(
        "select",
        { name: "effect", "aria-label": "Effect" },
        EFFECTS.map((effect) => h("option", {}, effect)),
      ),
      h("button", {}, "Taint"),
    ),
  ];
}

export function taintAction(run, node, taint) {
  const line = `kubectl taint node ${quoted(node.name)} ${quoted(`${taint}-`)}`;
  return h("button.link", { title: line, "aria-label": `Remove ${taint}`, onclick: () => run(line) }, "Remove");
}
