// Draws the devices that ResourceSlices publish.

import { h } from "./dom.js";
import { folded, taintChip } from "./parts.js";
import { counted, number } from "./words.js";

const MAX_CELLS = 16;
const MAX_HOLDERS = 16;

const holderOf = ({ cluster }, { claim }) => claim && cluster.pods.get(claim.pods[0]);

/** A device, in the colour of the workload that holds it. */
function cell(board, device) {
  const holder = holderOf(board, device);
  const state = device.claim ? `allocated to ${device.claim.key}` : "not allocated";
  return h("u", {
    class: [device.claim && "allocated", device.taints.length > 0 && "tainted"],
    style: holder && board.paint(holder.workload),
    title: [`${device.name}: ${state}`, ...device.taints].join(", tainted "),
  });
}

/** Each taint of these devices, beside the name or the number of those that have it. */
function taintLines(devices) {
  const taints = new Set(devices.flatMap((device) => device.taints));
  return [...taints].map((taint) => {
    const tainted = devices.filter((device) => device.taints.includes(taint));
    const which = tainted.length === 1 ? tainted[0].name : counted(tainted.length, "device");
    return h("div.device-taint", {}, `${which} `, taintChip(taint));
  });
}

/** A meter for each driver that has devices on these nodes. Few enough devices are drawn one by one. */
export function deviceMeters(board, nodes) {
  const devices = nodes.flatMap(({ name }) => board.cluster.devices.on(name));
  return [...Map.groupBy(devices, ({ driver }) => driver)].map(([driver, all]) => {
    const allocated = all.filter(({ claim }) => claim).length;
    const cells = () => all.map((device) => cell(board, device));
    return h(
      "div.meter.figures",
      { title: `${driver}: ${allocated} of ${all.length} devices allocated` },
      h("span", {}, driver),
      h("b", {}, `${number(allocated)} of ${number(all.length)}`),
      all.length <= MAX_CELLS
        ? h("i.devices", {}, cells())
        : h("i.bar-of-share", { style: `--share: ${allocated / all.length}` }),
      taintLines(all),
    );
  });
}

/** Lists a node's allocated devices with what holds each. `podLink(pod)` draws a pod. */
export function deviceHolders(board, node, podLink) {
  const allocated = board.cluster.devices.on(node.name).filter(({ claim }) => claim);
  const { shown, button } = folded(board, `devices/${node.name}`, allocated, MAX_HOLDERS, "device");
  const row = (device) => {
    const holder = holderOf(board, device);
    return [h("dt", {}, device.name), h("dd", {}, holder ? podLink(holder) : `claim ${device.claim.key}`)];
  };
  return allocated.length > 0 && h("div", { key: "devices" }, h("dl.facts", {}, shown.map(row)), button);
}
