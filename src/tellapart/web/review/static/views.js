// Draws the page's parts. What is shown, and when, is for review.js.

import { isOpen, items, server, twinOf, verdictOf, wordPattern } from "./captions.js";
import { byId, element } from "./dom.js";

const MOST_ROWS = 200;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const picture = (item) => element("img", { src: `pictures/${item.id}`, alt: `${item.name} cannot be shown` });
export const doubtsOf = (verdict) => (verdict?.unsupported ?? []).map(wordPattern);
const span = (className, ...text) => element("span", { className, dir: "auto" }, ...text);
const small = (text) => element("small", {}, text);
const sureness = (verdict) => span(verdict.is_doubtful ? "bad" : "good", `${Math.round(100 * verdict.confidence)}% sure`);

// The same words again would clear a selection, and be read aloud again.
function fill(id, ...parts) {
  if (byId(id).textContent !== parts.map((part) => part.textContent ?? part).join("")) byId(id).replaceChildren(...parts);
}

// The parts of a text, with each match of the patterns drawn by `draw`.
export function marked(text, patterns, draw = (words) => element("mark", {}, words)) {
  const split = (part, pattern) => (part.split?.(pattern) ?? [part]).flatMap((piece, at) => (at % 2 ? draw(piece) : piece));
  return patterns.reduce((parts, pattern) => parts.flatMap((part) => split(part, pattern)), [text]);
}

export function drawProgress() {
  const open = items.filter(isOpen);
  const verdicts = open.filter((item) => item.text).map((item) => verdictOf(item));
  const likelyFalse = verdicts.reduce((sum, verdict) => sum + (verdict ? 1 - verdict.confidence : 0), 0);
  const unchecked = verdicts.filter((verdict) => !verdict).length;
  Object.assign(byId("progress"), { max: items.length, value: items.length - open.length });
  byId("count").textContent = [
    `${(items.length - open.length).toLocaleString("en")} of ${items.length.toLocaleString("en")} done`,
    unchecked < verdicts.length && `about ${counted(Math.round(likelyFalse), "false caption")} left`,
    unchecked && `${unchecked.toLocaleString("en")} not checked`,
  ].filter(Boolean).join(" · ");
}

function difference(item, text, verdict) {
  const twin = text === item.text && twinOf(item);
  if (twin) return [span("bad", "The same caption as "), twin.name];
  if (!text) return [];
  if (!verdict && server.cannot_check) return ["The models cannot check this picture."];
  if (!verdict) return [{ loading: "The models are loading…", ready: "Checking…", off: "Not checked." }[server.models]];
  const rival = items[verdict.rival]?.name ?? verdict.confused_with;
  if (rival) return [span("bad", verdict.is_copy ? "The same picture as " : "Does not tell it from "), rival];
  return [span("good", "Tells it apart"), verdict.reason ? ` by “${verdict.reason}”` : ""];
}

// All that follows from the text in the box, which is itself left alone.
export function drawVerdict(item, text, isDraft) {
  const verdict = verdictOf(item, text);
  const state = isDraft ? span("bad", "Not saved") : span("good", isOpen(item) ? "" : "✓ Approved");
  fill("about", small(item.name), state, verdict ? sureness(verdict) : "");
  byId("marks").replaceChildren(...marked(byId("text").value, doubtsOf(verdict)), " ");
  fill("verdict", ...difference(item, text, verdict));
}

export function drawCandidates(item, take) {
  byId("candidates").replaceChildren(...item.candidates.filter((text) => text !== item.text).map((text, at) =>
    element("button", { id: `candidate-${at + 1}`, onclick: () => take(text) }, element("kbd", {}, at + 1), " ", span("", text))));
}

export function drawLookAlikes(item, open) {
  const others = [...new Set([twinOf(item), items[verdictOf(item)?.rival], ...item.alike.map((id) => items[id])])].filter(Boolean).slice(0, 3);
  const drawn = JSON.stringify(others.map((other) => [other.id, other.text]));
  if (drawn === byId("alike").dataset.drawn) return;
  byId("alike").dataset.drawn = drawn;
  byId("alike").replaceChildren(others.length ? element("h2", {}, "Look-alikes") : "", ...others.map((other) =>
    element("button", { onclick: () => open(other) }, picture(other), span("", span("", other.text), small(other.name)))));
}

// Only the captions that the models are sure of start ticked.
export function card(item) {
  const verdict = verdictOf(item);
  const box = element("input", { type: "checkbox", disabled: !item.text, checked: verdict?.is_doubtful === false && !item.isUnticked });
  box.onchange = () => { item.isUnticked = !box.checked; };
  const note = isOpen(item) ? (verdict ? sureness(verdict) : small("Not checked")) : span("good", "✓ Approved");
  return element("label", { title: item.name }, box, picture(item), note, span("", ...marked(item.text, doubtsOf(verdict))));
}

// Whether the answer is yes. The focus starts on neither button, so a stray Enter does nothing.
export function ask(question, rows, no, yes) {
  const lines = rows.slice(0, MOST_ROWS).map(([item, ...texts]) => element("p", {}, small(item.name), ...texts.map((parts) => span("", ...parts))));
  byId("rows").replaceChildren(...lines, rows.length > MOST_ROWS ? `and ${rows.length - MOST_ROWS} more` : "");
  for (const [id, text] of Object.entries({ question, no, yes })) byId(id).textContent = text;
  const dialog = Object.assign(byId("dialog"), { returnValue: "" });
  dialog.showModal();
  return new Promise((resolve) => { dialog.onclose = () => resolve(dialog.returnValue === "yes"); });
}
