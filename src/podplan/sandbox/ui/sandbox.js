// The page's requests to the sandbox.

const RETRY_MS = 2000;
const REST_MS = 80; // between updates, so that a busy cluster's changes come in batches

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function ask(path, query, options) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options);
  if (!response.ok) throw new Error(`the sandbox answered ${response.status}`);
  return response.json();
}

export const askWhy = (pod) => ask("why", { pod });

export const askFixes = (pod) => ask("fixes", { pod });

export function runStep(line) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ line }) };
  return ask("step", {}, options).catch(() => ({ ok: false, output: "The sandbox did not answer." }));
}

/**
 * Polls the sandbox, and calls `onUpdate` with each update, or with null while it does not answer. Returns a function
 * that asks for the next update at once.
 */
export function follow(onUpdate) {
  let cursor = {};
  let hurried = false;
  let waiting;
  async function loop() {
    for (;;) {
      waiting = new AbortController();
      const query = hurried ? cursor : { ...cursor, wait: "" };
      hurried = false;
      const update = await ask("update", query, { signal: waiting.signal }).catch(() => null);
      if (!update && hurried) continue;
      if (update) cursor = update.cursor;
      onUpdate(update);
      await pause(update ? REST_MS : RETRY_MS);
    }
  }
  loop();
  return function hurry() {
    hurried = true;
    waiting.abort();
  };
}
