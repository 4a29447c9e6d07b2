// What the reader has chosen to look at, and the loop that draws it.

import { Cluster } from "./cluster.js";
import { patch } from "./dom.js";
import { keepingFocus, listenToKeys } from "./keyboard.js";

const COLOURS = 10;

export class Board {
  cluster = new Cluster();
  /** `{kind, key}`, of a pod, a node or a workload. */
  selection = null;
  query = "";
  /** The keys of what has been unfolded. */
  unfolded = new Set();
  /** The keys of the workloads that the page is about, which are listed and coloured first. */
  featured = new Set();
  /** The names of the nodes that a finding is about. */
  flagged = new Set();
  /** Gives a pod's explanation, if there is one. */
  verdictOf = () => undefined;
  onSelect = () => {};
  #colours = new Map();
  #view;

  /** `view` gives the page's elements. */
  constructor(view) {
    this.#view = view;
    listenToKeys({ onEscape: () => this.select(null) });
  }

  draw() {
    keepingFocus(() => patch(document.getElementById("page"), this.#view(this).filter(Boolean)));
  }

  select(selection) {
    this.selection = selection;
    this.onSelect();
    this.draw();
  }

  selected(kind, key) {
    return this.selection?.kind === kind && this.selection.key === key;
  }

  /** The attributes of a button that selects something, or lets it go. */
  selects(kind, key) {
    const pressed = this.selected(kind, key);
    return { "aria-pressed": pressed, onclick: () => this.select(pressed ? null : { kind, key }) };
  }

  /** The attributes of a button that folds and unfolds something. */
  unfolds(key) {
    const onclick = () => {
      if (!this.unfolded.delete(key)) this.unfolded.add(key);
      this.draw();
    };
    return { "aria-expanded": this.unfolded.has(key), onclick };
  }

  get pod() {
    return this.selection?.kind === "pod" ? this.cluster.pods.get(this.selection.key) : undefined;
  }

  /** The selected workload, or that of the selected pod. */
  get workload() {
    return this.selection?.kind === "workload" ? this.cluster.workloads.get(this.selection.key) : this.pod?.workload;
  }

  get verdict() {
    return this.pod && this.verdictOf(this.pod);
  }

  /** Colours go in turn to workloads as they are first drawn. What is on every node stays grey. */
  paint(workload) {
    const background = workload.kind === "DaemonSet" || workload.namespace === "kube-system";
    if (background && !this.featured.has(workload.key)) return "--tint: var(--grey)";
    if (!this.#colours.has(workload.key)) this.#colours.set(workload.key, this.#colours.size % COLOURS);
    return `--tint: var(--colour-${this.#colours.get(workload.key)})`;
  }
}
