// The devices of dynamic resource allocation, and the claims that hold them, kept current by frames.

/** Sets or, for null, deletes each key of `changes` in `map`. Returns the changes that undo this. */
function merge(map, changes) {
  return changes.map(([key, value]) => {
    const old = map.get(key) ?? null;
    if (value) map.set(key, value);
    else map.delete(key);
    return [key, old];
  });
}

export class DeviceInventory {
  #slices = new Map();
  #claims = new Map();
  #byNode = null;

  /** Applies a frame, and returns a function that undoes it. */
  apply({ slices, claims }) {
    if (slices.length + claims.length > 0) this.#byNode = null;
    const undoing = { slices: merge(this.#slices, slices), claims: merge(this.#claims, claims) };
    return () => this.apply(undoing);
  }

  /** A node's devices, each as `{driver, name, claim}`. The claim is `{key, pods}`, if one holds it. */
  on(node) {
    this.#byNode ??= Map.groupBy(this.#all(), (device) => device.node);
    return this.#byNode.get(node) ?? [];
  }

  /** The devices that a pod's claims hold, each as `driver/pool/device`. */
  heldBy(pod) {
    return [...this.#claims.values()].filter(({ pods }) => pods.includes(pod.key)).flatMap(({ devices }) => devices);
  }

  *#all() {
    const holders = new Map();
    for (const [key, { devices, pods }] of this.#claims) {
      for (const id of devices) holders.set(id, { key, pods });
    }
    for (const [id, slices] of Map.groupBy(this.#slices.values(), ({ driver, pool }) => `${driver}/${pool}`)) {
      const newest = Math.max(...slices.map(({ generation }) => generation));
      for (const { driver, devices } of slices.filter(({ generation }) => generation === newest)) {
        for (const [name, node] of devices) yield { driver, name, node, claim: holders.get(`${id}/${name}`) };
      }
    }
  }
}
