// The keys: arrows move among the buttons of a `[data-roving]` region, Escape closes, and `/` searches.

import { ITEMS, regionOf, setStop } from "./focus.js";

/** Returns the closest item below `from` or, for a direction of -1, above it. Distance sideways counts fourfold. */
function nearest(items, from, direction) {
  const here = from.getBoundingClientRect();
  let [best, least] = [undefined, Infinity];
  for (const item of items) {
    const there = item.getBoundingClientRect();
    const ahead = direction > 0 ? there.top - here.bottom : here.top - there.bottom;
    const aside = Math.max(there.left - here.left, here.left - there.right, 0);
    if (ahead > -2 && ahead + 4 * aside < least) [best, least] = [item, ahead + 4 * aside];
  }
  return best;
}

const MOVES = {
  ArrowRight: (items, from) => items[items.indexOf(from) + 1],
  ArrowLeft: (items, from) => items[items.indexOf(from) - 1],
  ArrowDown: (items, from) => nearest(items, from, 1),
  ArrowUp: (items, from) => nearest(items, from, -1),
  Home: (items) => items[0],
  End: (items) => items.at(-1),
};

export function listenToKeys({ onEscape }) {
  document.addEventListener("focusin", ({ target }) => {
    if (regionOf(target) && target.matches(ITEMS)) setStop(regionOf(target), target);
  });
  document.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (key === "Escape") return onEscape();
    if (key === "/" && !target.matches("input:not([type=range]), select")) {
      event.preventDefault();
      document.querySelector("input[type=search]")?.focus();
    } else if (Object.hasOwn(MOVES, key) && regionOf(target) && target.matches(ITEMS)) {
      event.preventDefault();
      MOVES[key]([...regionOf(target).querySelectorAll(ITEMS)], target)?.focus();
    }
  });
}
