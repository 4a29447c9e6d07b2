// Keeps the focus in place while the page is drawn again. Each `[data-roving]` region is one stop for Tab.

export const ITEMS = "button[tabindex]";
const DETAILS = ".inspector";

const stops = new WeakMap();
/** What had the focus before it entered the details, and gets it back when they close. */
let opener = null;

export const regionOf = (element) => element?.closest?.("[data-roving]");

export function setStop(region, item) {
  stops.get(region)?.setAttribute("tabindex", "-1");
  item.setAttribute("tabindex", "0");
  stops.set(region, item);
}

function stopOf(region) {
  const stop = stops.get(region);
  return stop?.isConnected && stop.matches(ITEMS) ? stop : region.querySelector(ITEMS);
}

/** Notes where the focus is, and returns a function that gives the best place for it if that element goes. */
function fallbackFor(element) {
  const [region, inDetails] = [regionOf(element), element.closest(DETAILS)];
  const container = element.parentElement?.closest("section[tabindex]");
  if (!inDetails && element.matches("[aria-pressed], [data-opens]")) opener = element;
  return () => {
    const candidates = [region?.isConnected && stopOf(region), container];
    if (inDetails) candidates.push(document.querySelector(DETAILS), opener);
    candidates.push(document.querySelector("main"));
    return candidates.find((candidate) => candidate?.isConnected);
  };
}

/** Runs a redrawing, and then gives each region its stop, and the focus a place if it has lost its own. */
export function keepingFocus(redraw) {
  const focused = document.activeElement;
  const fallback = focused !== document.body && fallbackFor(focused);
  redraw();
  for (const region of document.querySelectorAll("[data-roving]")) {
    const item = stopOf(region);
    if (item) setStop(region, item);
  }
  if (fallback && document.activeElement === document.body) {
    (focused.isConnected ? focused : fallback())?.focus({ preventScroll: true });
  }
}
