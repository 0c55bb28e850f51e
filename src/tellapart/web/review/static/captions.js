// The folder's captions as the server last told them, and the ways to select and change them.

export const items = []; // by id
export const server = { since: -1 };
let sharing = new Map(); // the items of each caption

const plain = (item) => (item.plain ??= item.text.toLowerCase().replace(/[\s\p{P}]+/gu, " ").trim());
export const verdictOf = (item, text = item.text) => item.verdicts.find((one) => one.text === text);
export const twinOf = (item) => item.text && sharing.get(plain(item)).find((other) => other !== item);
export const isOpen = (item) => item.state !== "approved";

export const FILTERS = {
  "Not reviewed": isOpen,
  Doubtful: (item) => isOpen(item) && verdictOf(item)?.is_doubtful,
  "Shares a caption": twinOf,
  "Has none": (item) => !item.text,
  Reviewed: (item) => !isOpen(item),
  All: () => true,
};

// First those unticked in the grid, then the doubtful, the unchecked, the sure, and those with no caption.
export function sorted(some, surestFirst) {
  const sureness = (item) => verdictOf(item)?.confidence ?? server.doubtful;
  const rank = (item) => (item.isUnticked ? -1 : sureness(item)) * (surestFirst ? -1 : 1);
  const ranked = some.map((item) => [item.text ? rank(item) : 2, item]);
  return ranked.sort(([one], [other]) => one - other).map(([, item]) => item);
}

// Whole words, in scripts that have capitals. Most others have no spaces to tell a word by.
export function wordPattern(words) {
  const literal = words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const [before, after] = [/^[\p{LC}\d]/u, /[\p{LC}\d]$/u].map((end) => end.test(words));
  return new RegExp(`(${before ? "(?<![\\p{LC}\\d])" : ""}${literal}${after ? "(?![\\p{LC}\\d])" : ""})`, "giu");
}

async function exchange(address, options) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(120_000) }).catch(() => {
    throw new Error("The review's server does not answer. If it has stopped, start it again and open its new link.");
  });
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  const hasNewText = reply.items.some((item) => item.text !== items[item.id]?.text);
  for (const item of reply.items) {
    if (items[item.id]?.asOf > reply.since) continue; // a later reply came first
    items[item.id] = Object.assign(items[item.id] ?? {}, item, { asOf: reply.since, plain: null });
  }
  if (hasNewText) sharing = Map.groupBy(items, plain);
  return reply;
}

// Whether anything is new. `watched` names the caption that the models should check first.
export async function refresh(watched) {
  const reply = await exchange(`items?${new URLSearchParams({ since: server.since, ...watched })}`);
  Object.assign(server, reply);
  return reply.items.length > 0;
}

// Whether they are saved. None is, if a file does not hold a change's `old` text any more.
export async function send(changes) {
  const body = JSON.stringify(changes.map(({ item, old, text, state }) => [item.id, old, text, state]));
  return (await exchange("changes", { method: "POST", body })).saved;
}
