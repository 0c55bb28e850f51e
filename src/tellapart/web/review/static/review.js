// Goes through a list of captions, one or a grid at a time. It moves on only once a change is saved.

import { FILTERS, items, refresh, send, server, sorted, verdictOf, wordPattern } from "./captions.js";
import { byId, element } from "./dom.js";
import { ask, card, counted, doubtsOf, drawCandidates, drawLookAlikes, drawProgress, drawVerdict, marked, picture } from "./views.js";

const CARDS = 12;
const POLL = 400; // milliseconds
const DOUBLE_TAP = 350;
const box = byId("text");

let list = [];
let place = 0;
let furthest = 0; // what has been seen keeps its order, so that Back is true
let isGrid = false;
let isBusy = false;
let shown = []; // each with the `old` text that is on the screen
let shownAt = 0;
let typedAt = 0;
let coming = null; // the next picture, already loading
const undos = [];

const say = (message) => { byId("trouble").textContent = message; };
const step = () => (isGrid ? CARDS : 1);
const current = () => !isGrid && shown[0];
const typed = () => box.value.trim().replace(/\s+/g, " ");
const ticked = () => shown.filter((_, at) => byId("grid").children[at].control.checked);
const hasMoreBelow = () => isGrid && byId("grid").getBoundingClientRect().bottom > byId("actions").offsetTop;
const draftKey = (item) => `${location.pathname}${item.id}`; // an unsaved text survives a reload

const start = () => setView(isGrid);

function selected() {
  const words = byId("search").value.trim().toLowerCase();
  const matches = (item) => [item.text, item.name].some((text) => text.toLowerCase().includes(words));
  return items.filter(FILTERS[byId("filter").value]).filter(matches);
}

function show(at) {
  place = Math.max(0, Math.min(at, list.length));
  furthest = Math.max(furthest, place + step());
  shown = list.slice(place, place + step()).map((item) => ({ item, old: item.text }));
  byId("grid").replaceChildren(...(isGrid ? shown.map(({ item }) => card(item)) : []));
  byId("end").textContent = list.length ? "That is the end of this list." : "No caption is in this list.";
  for (const [id, shows] of [["one", current()], ["grid", isGrid], ["end", !shown.length]]) byId(id).hidden = !shows;
  if (current()) showOne(shown[0].item);
  history.replaceState(null, "", `#${current() ? shown[0].item.id : ""}`);
  box.blur();
  scrollTo(0, 0);
  shownAt = performance.now();
  draw();
}

function showOne(item) {
  const draft = JSON.parse(sessionStorage.getItem(draftKey(item)));
  if (draft && draft.text !== item.text) shown[0].old = draft.old;
  box.value = draft?.text ?? item.text;
  byId("picture").replaceChildren(coming?.item === item ? coming.image : picture(item));
  coming = list[place + 1] && { item: list[place + 1], image: picture(list[place + 1]) };
  drawCandidates(item, write);
}

function draw() {
  const { item, old } = current() || {};
  if (item) drawVerdict(item, typed(), typed() !== old);
  if (item) drawLookAlikes(item, open);
  const forGrid = () => (hasMoreBelow() ? "More ↓" : `Approve ${ticked().length}`);
  const action = isGrid ? forGrid() : typed() === old ? "Approve" : "Save";
  byId("approve").firstChild.textContent = shown.length ? action : "Start again";
  const unable = { back: !place, undo: !undos.length, edit: !item, skip: !shown.length };
  for (const [id, disabled] of Object.entries(unable)) byId(id).disabled = disabled;
}

function open(item) {
  list = list.filter((other, at) => at <= place || other !== item).toSpliced(place + 1, 0, item);
  show(place + 1);
}

function setView(grid, first) {
  isGrid = grid;
  byId("view").firstChild.textContent = grid ? "Single" : "Grid";
  list = [...new Set([first, ...sorted(selected(), grid)])].filter(Boolean);
  furthest = 0;
  show(0);
}

function write(text) {
  const { item, old } = current();
  if (box.value !== text) box.value = text;
  if (typed() === old) sessionStorage.removeItem(draftKey(item));
  else sessionStorage.setItem(draftKey(item), JSON.stringify({ old, text }));
  typedAt = performance.now();
  draw();
}

// The doubtful words are selected, so that typing replaces them.
function edit() {
  const match = doubtsOf(verdictOf(current().item, typed()))[0]?.exec(box.value);
  const from = match?.index ?? box.value.length;
  box.focus();
  box.setSelectionRange(from, from + (match?.[0].length ?? 0));
}

// The changes that would undo these, once they are on disk; or nothing.
async function save(changes) {
  const states = changes.map(({ item }) => item.state);
  if (await send(changes)) return changes.map(({ item, old }, at) => ({ item, old: item.text, text: old, state: states[at] }));
  const clashes = changes.filter(({ item, old, text }) => ![old, text].includes(item.text));
  const rows = clashes.map(({ item, text }) => [item, ["On disk: ", item.text || "(none)"], ["Yours: ", text || "(none)"]]);
  const again = changes.map((change) => ({ ...change, old: change.item.text }));
  if (await ask("Another program or tab has changed this meanwhile", rows, "Keep what is on disk", "Save mine")) return save(again);
  if (byId("dialog").returnValue) for (const { item } of clashes) sessionStorage.removeItem(draftKey(item));
}

// `then` gets the way to undo. Nothing else is done until the server has answered.
async function commit(changes, then) {
  isBusy = box.readOnly = byId("tools").inert = true;
  byId("status").textContent = "Saving…";
  let status = "Not saved";
  try {
    const undo = await save(changes);
    say("");
    if (changes === undos.at(-1)?.undo) undos.pop();
    if (undo) status = `Saved ${changes.length === 1 ? changes[0].item.name : counted(changes.length, "caption")}`;
    if (undo) then(undo);
    else show(place);
  } catch (error) {
    say(`This may not be saved. ${error.message}`);
  }
  isBusy = box.readOnly = byId("tools").inert = false;
  byId("status").textContent = status;
  drawProgress();
}

// No card is approved unseen.
function scrollOn() {
  scrollBy(0, 0.7 * innerHeight);
  shownAt = performance.now();
}

function approve() {
  const isLoading = [...document.querySelectorAll("#picture img, #grid img")].some((image) => image.checkVisibility() && !image.complete);
  if (isLoading || performance.now() - shownAt < DOUBLE_TAP) return; // nobody has seen this one yet
  if (!shown.length) return start();
  if (current() && !typed()) return edit();
  if (hasMoreBelow()) return scrollOn();
  const changes = (isGrid ? ticked() : shown).map((one) => ({ ...one, text: isGrid ? one.old : typed(), state: "approved" }));
  if (!changes.length) return show(place + step());
  commit(changes, (undo) => {
    if (current()) sessionStorage.removeItem(draftKey(shown[0].item));
    undos.push({ undo, list, place, isGrid });
    show(place + step());
  });
}

function undo() {
  const last = undos.at(-1);
  commit(last.undo, () => {
    setView(last.isGrid);
    list = last.list;
    show(last.place);
  });
}

async function replace() {
  const [words, replacement] = ["search", "replacement"].map((id) => byId(id).value.trim());
  const pattern = wordPattern(words);
  const hasCapital = (text) => /^\p{Lu}/u.test(text);
  const inPlaceOf = (found) => (hasCapital(found) && !hasCapital(words) ? replacement.replace(/^./u, (first) => first.toUpperCase()) : replacement);
  const changes = selected()
    .map((item) => ({ item, old: item.text, text: item.text.replace(pattern, inPlaceOf), state: item.state ?? "edited" }))
    .filter(({ old, text }) => text !== old);
  if (!changes.length) return say(`That would change no caption in this list. Only whole words are replaced.`);
  const both = (found) => [element("del", {}, found), element("ins", {}, inPlaceOf(found))];
  const rows = changes.map(({ item }) => [item, marked(item.text, [pattern], both)]);
  if (!await ask(`Replace in ${counted(changes.length, "caption")} of “${byId("filter").value}”?`, rows, "Cancel", "Replace")) return;
  commit(changes, (undo) => {
    undos.push({ undo, list, place, isGrid });
    show(place);
  });
}

async function poll() {
  const isSettled = current() && performance.now() - typedAt > POLL && typed().length < 1500;
  const hadFailed = server.failure;
  try {
    if (await refresh(isSettled ? { shown: shown[0].item.id, text: typed() } : {})) {
      list = [...list.slice(0, furthest), ...sorted(list.slice(furthest), isGrid)];
      drawProgress();
    }
    if (byId("trouble").textContent === server.fault) say("");
    if (server.failure && !hadFailed) say(`The models cannot be loaded, so edits are saved unchecked. ${server.failure}`);
    draw();
  } catch (error) {
    if (!byId("trouble").textContent) say(server.fault = error.message);
  }
  setTimeout(poll, POLL);
}

const ACTIONS = { approve, undo, edit, replace, back: () => show(place - step()), skip: () => show(place + step()), view: () => setView(!isGrid) };
const KEYS = { Enter: "approve", u: "undo", e: "edit", ArrowLeft: "back", ArrowRight: "skip", g: "view" };

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
box.oninput = () => write(box.value);
byId("grid").onchange = window.onscroll = draw;
byId("filter").append(...Object.keys(FILTERS).map((name) => new Option(name)));
byId("filter").onchange = start;
byId("search").oninput = () => {
  byId("replacement").hidden = byId("replace").hidden = !byId("search").value.trim();
  start();
};

addEventListener("click", (event) => {
  if (isBusy && !byId("dialog").open) event.stopPropagation();
  if (event.detail) event.target.closest("button")?.blur(); // or Enter would press it again
}, true);

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || byId("dialog").open) return;
  if (key === "Escape" && current() && !isBusy && !target.matches("input")) write(shown[0].old);
  if (key === "Escape" || (key === "Enter" && target.matches("#search, select"))) return target.blur();
  const isOwnKey = key === "Enter" ? target.matches("button") : target.matches("textarea, select, nav input");
  const id = target.id === "replacement" ? "replace" : KEYS[key] ?? KEYS[key.toLowerCase()] ?? { "/": "search" }[key];
  const control = byId(id ?? `candidate-${key}`);
  if (isOwnKey || !control?.checkVisibility()) return;
  event.preventDefault();
  if (id === "search") control.focus();
  else if (!event.repeat || key.startsWith("Arrow")) control.click();
});

await refresh();
say("");
byId("place").textContent = server.place;
setView(false, items[parseInt(location.hash.slice(1))]);
drawProgress();
setTimeout(poll, POLL);
