// The devices of dynamic resource allocation, their taints and the claims that hold them, kept current by frames.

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
  #taintRules = new Map();
  #claims = new Map();
  #byNode = null;

  /** Applies a frame, and returns a function that undoes it. */
  apply({ slices, taint_rules: taintRules, claims }) {
    if (slices.length + taintRules.length + claims.length > 0) this.#byNode = null;
    const undoing = {
      slices: merge(this.#slices, slices),
      taint_rules: merge(this.#taintRules, taintRules),
      claims: merge(this.#claims, claims),
    };
    return () => this.apply(undoing);
  }

  /** A node's devices, each as `{driver, name, taints, claim}`. The claim is `{key, pods}`, if one holds it. */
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
    const ruleTaints = new Map();
    for (const { taint, devices } of this.#taintRules.values()) {
      for (const id of devices) ruleTaints.set(id, [...(ruleTaints.get(id) ?? []), taint]);
    }
    for (const [poolId, slices] of Map.groupBy(this.#slices.values(), ({ driver, pool }) => `${driver}/${pool}`)) {
      const newest = Math.max(...slices.map(({ generation }) => generation));
      for (const { driver, devices } of slices.filter(({ generation }) => generation === newest)) {
        for (const [name, node, ownTaints] of devices) {
          const id = `${poolId}/${name}`;
          const taints = [...new Set([...ownTaints, ...(ruleTaints.get(id) ?? [])])];
          yield { driver, name, node, taints, claim: holders.get(id) };
        }
      }
    }
  }
}
