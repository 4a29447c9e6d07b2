// Moves a cluster back and forth through the moments of a run.

export class Replay {
  #cluster;
  #indexByTime;
  #undoings = [];

  /** `cluster` is at the end of the run. It is rewound and played forward, which records how to undo each moment. */
  constructor(cluster, { moments, plots }) {
    this.#cluster = cluster;
    this.moments = moments;
    this.#indexByTime = new Map(moments.map(({ seconds }, index) => [seconds, index]));
    this.plots = plots;
    cluster.apply(moments[0].frame);
    cluster.removed = []; // rewinding removed the nodes that the run adds
    this.seek(this.last);
  }

  get index() {
    return this.#undoings.length;
  }

  get last() {
    return this.moments.length - 1;
  }

  /** Returns the index of the last moment that is no later than this time. */
  momentAt(seconds) {
    return this.#indexByTime.get(seconds) ?? this.moments.findLastIndex((moment) => moment.seconds <= seconds);
  }

  seek(index) {
    while (this.index > Math.max(index, 0)) this.#undoings.pop()();
    while (this.index < Math.min(index, this.last)) {
      this.#undoings.push(this.#cluster.apply(this.moments[this.index + 1].frame));
    }
    this.#cluster.silent = new Set(this.moments[this.index].silent);
  }
}
