// The buttons. Each one runs a step, and has that step as its tooltip.

import { h } from "../../report/html/assets/dom.js";
import { badge, commands } from "../../report/html/assets/parts.js";
import { duration, quoted } from "../../report/html/assets/words.js";

const WAITS = ["10s", "1m", "5m"];
const EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"];

const stepButton = (run, text, line) => h("button", { title: line, onclick: () => run(line) }, text);

function form(key, onValues, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    onValues(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h("form.row", { key, onsubmit }, fields);
}

const typed = (name, label, placeholder) =>
  h("input", { name, "aria-label": label, placeholder, required: "", autocomplete: "off", spellcheck: "false" });

export function clock(run, { seconds, speed }, connected) {
  return h(
    "div.row",
    { key: "clock", role: "group", "aria-label": "Clock" },
    connected ? badge(speed ? `${speed}× speed` : "clock stopped") : badge("The sandbox does not answer", "bad"),
    h("time.clock", { title: "Time since the sandbox began" }, duration(seconds)),
    WAITS.map((wait) => stepButton(run, `+${wait}`, `wait ${wait}`)),
  );
}

export function tick(seconds) {
  document.querySelector(".clock").textContent = duration(seconds);
}

export function nodeActions(run, node, silent) {
  const name = quoted(node.name);
  const taint = ({ taint, effect }) => run(`kubectl taint node ${name} ${quoted(`${taint.trim()}:${effect}`)}`);
  return [
    h(
      "div.row",
      { key: "actions" },
      node.cordoned
        ? stepButton(run, "Uncordon", `kubectl uncordon ${name}`)
        : stepButton(run, "Cordon", `kubectl cordon ${name}`),
      stepButton(run, "Drain", `kubectl drain ${name} --ignore-daemonsets --delete-emptydir-data --timeout=1m`),
      silent || !node.ready
        ? stepButton(run, "Recover", `recover node ${name}`)
        : stepButton(run, "Fail", `fail node ${name}`),
    ),
    form(
      "taint",
      taint,
      typed("taint", "Taint's key and value", "key=value"),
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

/** A line to type any step in, and the last step with what it printed. */
export function prompt(run, last) {
  const submit = ({ line }, element) => {
    element.reset();
    run(line);
  };
  return [
    form("prompt", submit, typed("line", "Step", "create deploy web --image=web"), h("button", {}, "Run")),
    h(
      "div.ran",
      { key: "ran", role: "status" },
      last && [
        commands([last.command]),
        last.output && h("pre", { class: last.ok === false && "bad" }, last.output.trimEnd()),
      ],
    ),
  ];
}
