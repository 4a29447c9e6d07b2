// Builds elements and brings a page up to date. A string only ever becomes a text node or an attribute's value.

const HANDLERS = ["onclick", "oninput", "onsubmit", "onpointerdown", "onpointermove"];

function fill(element, classes, attributes, children) {
  const names = [classes, attributes.class].flat().filter(Boolean);
  if (names.length) element.setAttribute("class", names.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "class" || value === undefined || value === null) continue;
    if (name === "key" || HANDLERS.includes(name)) element[name] = value;
    else if (name === "style")
      element.style.cssText = value; // the policy forbids the attribute
    else if (value !== false || name.startsWith("aria-")) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** `h("p.note", {title}, "text", child)`. `key` names an element across drawings. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes, children);
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const name of fresh.getAttributeNames()) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
    if (name === "value") old.value = value;
  }
  for (const name of HANDLERS) if (old[name] !== fresh[name]) old[name] = fresh[name];
  patch(old, [...fresh.childNodes]);
  return old;
}

/** Makes `parent` hold `wanted`, keeping the elements that it has, and with them focus, scrolling and typed text. */
export function patch(parent, wanted) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.filter((child) => child.key).map((child) => [child.key, child]));
  const plain = present.filter((child) => !child.key).values();
  const kept = new Set(
    wanted.map((fresh) => {
      const old = fresh.key ? keyed.get(fresh.key) : plain.next().value;
      keyed.delete(fresh.key);
      return old?.nodeName === fresh.nodeName ? update(old, fresh) : fresh;
    }),
  );
  for (const child of present) if (!kept.has(child)) child.remove();
  let cursor = parent.firstChild;
  for (const child of kept) {
    if (child === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(child, cursor);
  }
}
