// Each `[data-roving]` region is one stop for Tab, and the arrow keys move among its buttons.

const ITEMS = "button[tabindex]";
const stops = new WeakMap();

const regionOf = (element) => element?.closest?.("[data-roving]");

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

function setStop(region, item) {
  stops.get(region)?.setAttribute("tabindex", "-1");
  item.setAttribute("tabindex", "0");
  stops.set(region, item);
}

/** Runs a redrawing, and then gives each region its stop, and its focus if that was lost with a pod. */
export function keepingFocus(redraw) {
  const focused = regionOf(document.activeElement);
  redraw();
  for (const region of document.querySelectorAll("[data-roving]")) {
    const item = stops.get(region)?.isConnected ? stops.get(region) : region.querySelector(ITEMS);
    if (!item) continue;
    setStop(region, item);
    if (region === focused && !region.contains(document.activeElement)) item.focus({ preventScroll: true });
  }
}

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
