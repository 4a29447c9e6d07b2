// Formats numbers, names, times and prices.

export const number = (count) => count.toLocaleString("en-US");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const titled = (namespace, workload) =>
  namespace === "default" || !namespace ? workload : `${workload} in ${namespace}`;

export function duration(seconds) {
  const whole = Math.floor(seconds);
  const parts = [
    [Math.floor(whole / 3600), "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  return parts.map(([size, unit]) => (size ? size + unit : "")).join("") || "0s";
}

/** A price by the hour. Prices come from the user, with no currency. */
export function hourly(price) {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: price < 1 ? 3 : 2 };
  return `${price.toLocaleString("en-US", digits)}/h`;
}

/** Such as `2 nodes of general in eu-west-1a, at +2m`, for each group of nodes that arrive together. */
export function arrivals(coming) {
  const describe = ({ pool, zone, seconds }) => `of ${pool}${zone && ` in ${zone}`}, at +${duration(seconds)}`;
  return [...Map.groupBy(coming, describe)].map(([text, nodes]) => `${counted(nodes.length, "node")} ${text}`);
}

/** Formats an amount of a resource. That of cpu is in millicores. */
export function amount(resource, size) {
  const rounded = (value) => String(Math.round(value * 100) / 100);
  if (resource === "cpu") return size && size < 1000 ? `${size}m` : rounded(size / 1000);
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || size < 1024) return number(size);
  const power = Math.min(Math.floor(Math.log2(size) / 10), 5);
  return `${rounded(size / 1024 ** power)}${" KMGTP"[power]}i`;
}

/** Quotes a word for a shell, if it needs that. */
export const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
