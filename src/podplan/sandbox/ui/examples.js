// Examples for a learner: a first workload, and the tutorial's lessons as steps that any cluster can run.

import { h } from "../../report/html/assets/dom.js";
import { quoted } from "../../report/html/assets/words.js";

const HOSTNAME = "kubernetes.io/hostname";

const create = (name, replicas) => `kubectl create deployment ${name} --image=nginx --replicas=${replicas}`;

/** The steps that create a Deployment whose pods have these fields from the start. */
function createWith(name, replicas, podSpec) {
  const patch = JSON.stringify({ spec: { replicas, template: { spec: podSpec } } });
  return [create(name, 0), `kubectl patch deployment ${name} -p ${quoted(patch)}`];
}

const ownPods = (name) => ({ topologyKey: HOSTNAME, labelSelector: { matchLabels: { app: name } } });

const FIRST_WORKLOAD = {
  title: "A first workload",
  text: "Each tile is a pod. Select one to see why it has its node, or select a node to drain it.",
  steps: [create("web", 3)],
};

/** `node` is the quoted name of a node that takes pods, and `count` is the number of such nodes. */
const lessons = (node, count) => [
  {
    title: "Evict with a taint",
    text: "NoExecute evicts the pods that do not tolerate it, and their Deployment replaces them.",
    steps: [create("shop", count), `kubectl taint node ${node} repair=disk:NoExecute`],
  },
  {
    title: "Lose a node",
    text: "It is NotReady within a minute, but its pods stay five minutes more. Press +5m.",
    steps: [create("api", count), `fail node ${node}`, "wait 1m"],
  },
  {
    title: "Keep replicas apart",
    text: "Anti-affinity allows one pod on each node. Select the Pending one to see why.",
    steps: createWith("apart", count + 1, {
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [ownPods("apart")] } },
    }),
  },
  {
    title: "Spread over nodes",
    text: "A tainted node counts as an empty domain, so no other may have two pods. Try fixes.",
    steps: createWith("payments", 2 * count, {
      topologySpreadConstraints: [{ maxSkew: 1, whenUnsatisfiable: "DoNotSchedule", ...ownPods("payments") }],
    }),
  },
  {
    title: "Block a drain",
    text: "A disruption budget that needs every pod refuses each eviction.",
    steps: [
      create("batch", count),
      `kubectl create poddisruptionbudget batch --selector=app=batch --min-available=${count}`,
      `kubectl drain ${node} --ignore-daemonsets --timeout=1m`,
    ],
  },
];

/** The lessons for this cluster, as a list of buttons. Each calls `start` with its lesson. */
export function lessonList(cluster, start) {
  const nodes = [...cluster.nodes.values()].filter((node) => node.ready && node.taints.length === 0);
  if (nodes.length === 0) return h("p.muted", {}, "The examples need a node that is Ready and has no taint.");
  const item = (lesson) =>
    h("li", {}, h("button", { onclick: () => start(lesson) }, lesson.title), h("p.muted", {}, lesson.text));
  return h("ul.lessons", {}, lessons(quoted(nodes[0].name), nodes.length).map(item));
}

/** What an empty cluster offers. */
export function welcome(cluster, start) {
  return h(
    "section.panel.welcome",
    { key: "welcome", "aria-label": "Get started" },
    h("h2", {}, "This cluster has no workloads yet"),
    h(
      "div.row",
      {},
      h("button.primary", { onclick: () => start(FIRST_WORKLOAD) }, "Create a first workload"),
      h("p.muted", {}, "Or run kubectl against the sandbox, or try an example from the tutorial:"),
    ),
    lessonList(cluster, start),
  );
}

/** Says what to look for in the lesson that was started. */
export function lessonNote({ title, text }, dismiss) {
  const button = h("button.link", { onclick: dismiss }, "Dismiss");
  return h("p.callout.note", { key: "lesson" }, h("b", {}, `${title}. `), `${text} `, button);
}
