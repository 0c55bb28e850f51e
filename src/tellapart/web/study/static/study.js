// Shows one trial at a time. The server keeps the place, so the page stores nothing.

import { answer, forgetPicks, goTo, openQuestion } from "./answering.js";
import { byId, element } from "./dom.js";
import { PROTOCOLS } from "./screens.js";

const [form, stage, next] = ["form", "stage", "next"].map(byId);
const DOUBLE_TAP = 500; // milliseconds, at most
const PATIENCE = 10_000; // for a picture
const LOST = Symbol();
const KEPT = "The last question already had an answer. That first answer was kept, and your change was not saved.";
const LATE = "A picture is taking long to load. Wait a little, or reload the page.";

let trial = null;
let settling;

const say = (message) => { byId("trouble").textContent = message; };

// `reason` takes the place of "Next". Without one, the trial can be answered.
function lock(reason) {
  stage.disabled = next.disabled = Boolean(reason);
  next.textContent = reason ?? "Next";
}

// When the page moves, the second half of a double tap would choose whatever came under it.
function ignoreTaps() {
  form.classList.add("settling");
  clearTimeout(settling);
  settling = setTimeout(() => form.classList.remove("settling"), DOUBLE_TAP);
}

function showProgress({ done, total, trial, coming, is_preview }) {
  Object.assign(byId("progress"), { max: total || 1, value: done });
  byId("count").textContent = `${done} of ${total} done`;
  byId("coming").replaceChildren(...coming.map(([name, count]) =>
    element("li", {}, `${PROTOCOLS[name].task} (${count === 1 ? "once" : `${count} times`})`)));
  byId("welcome").hidden = !coming.length;
  form.hidden = byId("leave").hidden = !trial;
  byId("finished").hidden = Boolean(trial) || !total;
  byId("empty").hidden = total > 0;
  if (!is_preview) return;
  byId("name").textContent = "Preview";
  for (const note of document.querySelectorAll(".saving")) note.textContent = "This is a preview. No answer is stored.";
}

async function showTrial() {
  const protocol = PROTOCOLS[trial.protocol];
  for (const part of ["title", "help", "keys"]) byId(part).textContent = protocol[part];
  stage.replaceChildren(...protocol.build(trial));
  forgetPicks();
  ignoreTaps();
  lock("Loading…");
  const late = setTimeout(say, PATIENCE, LATE);
  try {
    await Promise.all([...stage.querySelectorAll("img")].map((image) => image.decode()));
    lock(null);
    if (byId("trouble").textContent === LATE) say("");
  } catch {
    lock("No picture");
    say("A picture did not load, so this question cannot be answered. Please reload the page.");
  }
  clearTimeout(late);
}

function show(state) {
  trial = state.trial;
  showProgress(state);
  say(state.kept_earlier ? KEPT : "");
  if (trial) showTrial();
  document.querySelector("main > :not([hidden]) h1").focus({ preventScroll: true });
  scrollTo(0, 0);
}

// The server's next state; LOST if it does not know this link; or nothing.
async function exchange(address, options) {
  try {
    const response = await fetch(address, { ...options, signal: AbortSignal.timeout(60_000) });
    if (response.status === 404) return LOST;
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

async function send() {
  const open = openQuestion();
  if (open) {
    say(`“${open.querySelector("legend").textContent}” has no answer yet.`);
    ignoreTaps();
    return goTo(open);
  }
  lock("Sending…");
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(answer()) };
  const state = await exchange(`trials/${trial.position}`, request);
  if (state === LOST) return location.reload();
  if (state) return show(state);
  lock(null);
  say("Your answer may not be saved yet. Check your connection, and press Next again.");
  ignoreTaps();
  scrollTo(0, document.body.scrollHeight); // or the message could cover Next
}

next.addEventListener("click", send);
stage.addEventListener("change", () => say(""));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.repeat) next.click();
});

for (const fault of ["error", "unhandledrejection"]) addEventListener(fault, () => say("This page has failed. Please reload it, or try a newer browser."));

const state = await exchange("next");
say(state ? "" : "The study cannot be reached. Please reload the page.");
if (state === LOST) byId("lost").hidden = false;
else if (state) show(state);
