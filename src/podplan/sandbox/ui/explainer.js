// Asks the sandbox about the selected pod, and keeps its answers: the explanation, and the fixes that were tried.

import { askFixes, askWhy } from "./sandbox.js";

export class Explainer {
  /** Whether the last question about the selected pod got no answer. It is asked again at the next update. */
  failed = false;
  #board;
  #version = 0;
  #asking = false;
  /** `{question, explanation}`. */
  #answer = {};
  /** By pod: `{state, version, found, blocks}`, where the state is "trying", "failed" or "done". */
  #searches = new Map();

  constructor(board) {
    this.#board = board;
  }

  explanationOf(pod) {
    const { explanation } = this.#answer;
    return explanation?.pods.includes(pod.key) ? explanation : undefined;
  }

  searchFor(pod) {
    return this.#searches.get(pod.key);
  }

  /** Returns true if the cluster has changed since these fixes were tried. */
  isStale(search) {
    return search.version < this.#version;
  }

  /** Drops every answer, since it may be about a cluster that is gone. */
  forget() {
    this.#answer = {};
    this.#searches.clear();
  }

  /** Explains the selected pod as of this resourceVersion. It asks one question at a time. */
  async refresh(version = this.#version) {
    this.#version = version;
    if (this.#asking) return;
    this.#asking = true;
    while (this.#board.pod && this.#answer.question !== this.#question()) {
      const question = this.#question();
      try {
        this.#answer = { question, explanation: await askWhy(this.#board.pod.key) };
        this.failed = false;
      } catch {
        this.#answer = {};
        this.failed = true;
      }
      this.#board.draw();
      if (this.failed) break;
    }
    this.#asking = false;
  }

  /** Searches for the pod's fixes, which takes a while, and returns the search. */
  async tryFixes(pod) {
    const search = { ...this.searchFor(pod), state: "trying", outdated: false };
    this.#searches.set(pod.key, search);
    this.#board.draw();
    const result = await askFixes(pod.key).catch(() => null);
    Object.assign(search, result ? { ...result, state: "done" } : { state: "failed", blocks: null });
    this.#board.draw();
    return search;
  }

  /** Returns true if these steps are a fix in the cluster as it is now. If it has changed, they are tried again. */
  async stillWorks(pod, steps) {
    if (!this.isStale(this.searchFor(pod))) return true;
    const search = await this.tryFixes(pod);
    const isSame = ({ lines }) => lines?.map(([line]) => line).join("\n") === steps.join("\n");
    const works = Boolean(search.blocks?.some(isSame));
    search.outdated = search.state === "done" && !works;
    this.#board.draw();
    return works;
  }

  #question() {
    return `${this.#board.pod.key} at ${this.#version}`;
  }
}
