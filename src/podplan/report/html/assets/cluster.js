// The nodes and pods that are drawn, kept current by frames.

import { DeviceInventory } from "./inventory.js";

const NO_PODS = new Set();

export const finished = (pod) => pod.state === "Succeeded" || pod.state === "Failed";

export const waiting = (pod) => !pod.node && pod.state === "Pending";

/** Whether a workload is part of the platform, and so drawn grey. */
export const isSystem = (workload) => workload.kind === "DaemonSet" || workload.namespace === "kube-system";

/** Whether two pods start together. Gangs are named within a namespace. */
export const inSameGang = (one, other) =>
  Boolean(one?.gang) && one.gang.name === other.gang?.name && one.workload.namespace === other.workload.namespace;

/** How many pods a workload should have. One that names no count wants those it has. */
export const wanted = (workload) => workload.replicas ?? workload.active;

export class Cluster {
  nodes = new Map();
  pods = new Map();
  devices = new DeviceInventory();
  /** By `namespace/Kind/name`. One that loses its pods stays, so that it keeps its colour. */
  workloads = new Map();
  /** Pods by the name of their node. Those that have none are under "". */
  placed = new Map();
  /** Nodes whose kubelet has stopped, whether or not the control plane has noticed. */
  silent = new Set();
  /** The nodes that an autoscaler has asked for, each as `{pool, zone, seconds, workloads}`. */
  coming = [];
  /** The names of the nodes that have been deleted, oldest first. */
  removed = [];
  #requested = new Map();

  /** Applies a frame, and returns a function that undoes it. */
  apply(frame) {
    const removed = this.removed;
    const present = new Set(frame.nodes.map(({ name }) => name));
    const leaving = frame.gone_nodes.filter((name) => this.nodes.has(name));
    this.removed = [...removed, ...leaving].filter((name) => !present.has(name));
    const nodes = [
      ...frame.gone_nodes.map((name) => this.#putNode(name)),
      ...frame.nodes.map((node) => this.#putNode(node.name, node)),
    ];
    const pods = frame.gone_pods.map((key) => this.#putPod(key));
    for (const { namespace, workload: title, requests, message, gang, pods: rows } of frame.batches) {
      const workload = this.workload(namespace, title);
      for (const [name, node, state] of rows) {
        const key = `${namespace}/${name}`;
        pods.push(this.#putPod(key, { key, name, node, state, workload, requests, message, gang }));
      }
    }
    const counts = frame.wanted.map(([namespace, title, replicas]) => {
      const workload = this.workload(namespace, title);
      const old = workload.replicas;
      workload.replicas = replicas;
      return [workload, old];
    });
    const undoDevices = this.devices.apply(frame);
    return () => {
      undoDevices();
      this.removed = removed;
      for (const [workload, replicas] of counts) workload.replicas = replicas;
      for (const [name, node] of nodes) this.#putNode(name, node);
      for (const [key, pod] of pods) this.#putPod(key, pod);
    };
  }

  clear() {
    this.nodes.clear();
    this.removed = [];
    this.devices = new DeviceInventory();
    for (const workload of this.workloads.values()) workload.replicas = null;
    for (const key of this.pods.keys()) this.#putPod(key);
  }

  /** Returns a workload, and adds it if it is new. `title` is `Kind/name`. */
  workload(namespace, title) {
    const key = `${namespace}/${title}`;
    if (!this.workloads.has(key)) {
      const [kind, name] = title.split("/");
      this.workloads.set(key, { key, namespace, title, kind, name, pods: new Set(), active: 0, ready: 0, waiting: 0 });
    }
    return this.workloads.get(key);
  }

  podsOn(name) {
    return this.placed.get(name) ?? NO_PODS;
  }

  /** The sum of the requests on a node, by resource. */
  requested(name) {
    if (!this.#requested.has(name)) {
      const sums = new Map();
      for (const pod of this.podsOn(name)) {
        if (finished(pod)) continue;
        for (const resource in pod.requests) sums.set(resource, (sums.get(resource) ?? 0) + pod.requests[resource]);
      }
      this.#requested.set(name, sums);
    }
    return this.#requested.get(name);
  }

  /** What is taken and what there is of one resource, over some nodes. */
  load(nodes, resource) {
    let [taken, whole] = [0, 0];
    for (const node of nodes) {
      taken += this.requested(node.name).get(resource) ?? 0;
      whole += node.allocatable[resource] ?? 0;
    }
    return { taken, whole, share: whole ? taken / whole : 0 };
  }

  #putNode(name, node) {
    const old = this.nodes.get(name);
    if (node) this.nodes.set(name, node);
    else this.nodes.delete(name);
    return [name, old];
  }

  #putPod(key, pod) {
    const old = this.pods.get(key);
    if (old) this.#count(old, -1);
    if (pod) this.#count(pod, 1);
    if (pod) this.pods.set(key, pod);
    else this.pods.delete(key);
    return [key, old];
  }

  /** Adds a pod to its node and its workload or, with a sign of -1, takes it away. */
  #count(pod, sign) {
    const { workload, node } = pod;
    if (!this.placed.has(node)) this.placed.set(node, new Set());
    for (const set of [this.placed.get(node), workload.pods]) {
      if (sign > 0) set.add(pod);
      else set.delete(pod);
    }
    if (!finished(pod) && pod.state !== "Terminating") workload.active += sign;
    if (pod.state === "Running") workload.ready += sign;
    if (waiting(pod)) workload.waiting += sign;
    this.#requested.delete(node);
  }
}
