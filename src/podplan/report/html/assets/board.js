// What the reader has chosen to look at, and the loop that draws it.

import { Cluster, isSystem } from "./cluster.js";
import { patch } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { listenToKeys } from "./keyboard.js";
import { ignoreRepeats } from "./repeats.js";

const COLOURS = 10;

export class Board {
  cluster = new Cluster();
  /** `{kind, key}`, of the pod, node or workload whose details are open. */
  selection = null;
  /** `{workload, pod, nodes}`: what the chosen entry of a report is about. The map shows it, and opens nothing. */
  subject = null;
  query = "";
  /** While the page is printed, nothing is folded. */
  printing = false;
  /** The keys of the workloads that the page is about, which are listed and coloured first. */
  featured = new Set();
  /** Gives a pod's explanation, if there is one. */
  explanationOf = () => undefined;
  onSelect = () => {};
  /** Called for Escape when no details are open. */
  onEscape = () => {};
  #unfolded = new Set();
  #colours = new Map();
  #view;

  /** `view` gives the page's elements. */
  constructor(view) {
    this.#view = view;
    listenToKeys({ onEscape: () => (this.selection ? this.select(null) : this.onEscape()) });
    ignoreRepeats();
    addEventListener("beforeprint", () => this.#setPrinting(true));
    addEventListener("afterprint", () => this.#setPrinting(false));
  }

  draw() {
    keepingFocus(() => patch(document.getElementById("page"), this.#view(this).filter(Boolean)));
  }

  select(selection) {
    this.selection = selection;
    this.onSelect();
    this.draw();
  }

  isSelected(kind, key) {
    return this.selection?.kind === kind && this.selection.key === key;
  }

  /** The attributes of a button that selects something, or lets it go. */
  selects(kind, key) {
    const pressed = this.isSelected(kind, key);
    const onclick = ({ currentTarget: button }) => {
      this.select(pressed ? null : { kind, key });
      button.scrollIntoView({ block: "nearest" }); // on a narrow screen, the details may have opened over it
    };
    return { "aria-pressed": pressed, onclick };
  }

  isUnfolded(key) {
    return this.printing || this.#unfolded.has(key);
  }

  /** The attributes of a button that folds and unfolds something. */
  unfolds(key) {
    const onclick = () => {
      if (!this.#unfolded.delete(key)) this.#unfolded.add(key);
      this.draw();
    };
    return { "aria-expanded": this.#unfolded.has(key), onclick };
  }

  /** The selected pod or, unless a workload is selected, the subject's. */
  get pod() {
    if (this.selection?.kind === "workload") return undefined;
    return this.cluster.pods.get(this.selection?.kind === "pod" ? this.selection.key : this.subject?.pod);
  }

  /** The selected workload, or that of the pod or the subject. */
  get workload() {
    if (this.selection?.kind === "workload") return this.cluster.workloads.get(this.selection.key);
    return this.pod?.workload ?? this.cluster.workloads.get(this.subject?.workload);
  }

  get explanation() {
    return this.pod && this.explanationOf(this.pod);
  }

  /** Returns the style that colours a workload. Colours are given out in turn, and system workloads stay grey. */
  paint(workload) {
    if (isSystem(workload) && !this.featured.has(workload.key)) return "--tint: var(--grey)";
    if (!this.#colours.has(workload.key)) this.#colours.set(workload.key, this.#colours.size % COLOURS);
    return `--tint: var(--colour-${this.#colours.get(workload.key)})`;
  }

  #setPrinting(printing) {
    this.printing = printing;
    this.draw();
  }
}
