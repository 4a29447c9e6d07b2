// Runs steps, and shows the box to type one in with what the last ones printed.

import { h } from "../../report/html/assets/dom.js";
import { commands } from "../../report/html/assets/parts.js";
import { form, textField } from "./controls.js";
import { runStep } from "./sandbox.js";

const LONGEST_COMMANDS = 160;

export class Steps {
  /** The steps of the last action, each as `{command, ok, output}`. One that is still running has no `ok`. */
  results = [];
  #queue = Promise.resolve();
  #onProgress;

  /** `onProgress` is called as each step begins and ends. */
  constructor(onProgress) {
    this.#onProgress = onProgress;
  }

  /** Runs steps in order, after any that are under way, up to the first that fails. Resolves to true if none did. */
  run = (...lines) => {
    this.#queue = this.#queue.then(() => this.#runNow(lines));
    return this.#queue;
  };

  async #runNow(lines) {
    this.results = [];
    for (const command of lines) {
      const result = { command, output: "…" };
      this.results.push(result);
      this.#onProgress();
      Object.assign(result, await runStep(command));
      this.#onProgress();
      if (!result.ok) return false;
    }
    return true;
  }
}

function printed({ ok, output }) {
  const attributes = { class: ok === false && "bad", tabindex: 0, role: "group", "aria-label": "Output" };
  return output !== "" && h("pre.output", attributes, output.trimEnd());
}

/** A line that fails stays in the box, to be corrected. */
export function stepBox(board, steps) {
  const submit = async ({ line }, element) => {
    const succeeded = await steps.run(line);
    if (succeeded && element.elements.line.value === line) element.reset();
  };
  const { results } = steps;
  const lines = results.map(({ command }) => command);
  const output = results.map((result) => result.output.trimEnd()).filter(Boolean);
  return [
    form("step", submit, textField("line", "Step", "get pods -o wide"), h("button", {}, "Run")),
    h(
      "div.ran",
      { key: "ran", role: "status" },
      results.length > 0 && [
        commands(board, lines, { longest: LONGEST_COMMANDS }),
        printed({ ok: results.at(-1).ok, output: output.join("\n") }),
      ],
    ),
  ];
}

/** What the last step printed, for the details on a narrow screen, where the box is out of sight. */
export function lastOutput({ results }) {
  return results.length > 0 && h("div.last-output", { key: "last output" }, printed(results.at(-1)));
}
