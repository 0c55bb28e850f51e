// Draws the gallery from the JSON in the page, a screenful at a time.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { systems, images } = data;
const sets = data.sets.map((members) => members.map((position) => images[position]));
const hasPictures = images.some((image) => image.picture);
const functionWords = new Set(data.functionWords);
const markers = [...byId("markers").content.children];
const isPlainGrid = systems.length === 1 && sets.every((set) => set.length === 1 && !set[0].merits.length);
const SETS_A_PAGE = isPlainGrid ? 60 : 12;
const LONG_TEXT = 180, EXCERPT = 110; // characters

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean)); // strings become text, never markup
  return node;
}

// Words ---------------------------------------------------------------------------------------

// In a script without spaces, each character is a word.
const UNSPACED = String.raw`(?=\p{L})[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const RUN = String.raw`${UNSPACED}\p{M}*|(?:(?!${UNSPACED})[\p{L}\p{N}]\p{M}*)+`;
// Tokenized text has "dog 's" and "ca n't", whose parts are no words of their own.
const WORD = new RegExp(String.raw`(?:(?:top|front) of|\p{L}+ ?n['’]t|['’] ?(?:s|re|m|ve|ll|d))(?![\p{L}\p{N}])|(?:${RUN})(?:['’]\p{L}+)?`, "giu");
const TOKEN = new RegExp(String.raw`${RUN}|\p{S}\p{M}*`, "gu"); // what is searched and compared: emoji too
// Accents, the vowel marks of Hebrew and Arabic, and Arabic's stretching stroke.
const OPTIONAL = /[\u0300-\u036f\ufe0f\u0640]|(?=\p{M})[\u0591-\u06ed]/gu;

const lower = (text) => text.normalize().toLowerCase();
const bare = (text) => text.toLowerCase().normalize("NFD").replace(OPTIONAL, "");
const singular = (word) => lower(word).replace(/['’]s$|(?<=ss|sh|ch|x)es$|(?<=..[^s])s$/, "");
const isGrammar = (word) => /^['’]|n['’]t$| of$/i.test(word) || functionWords.has(lower(word).replace(/['’].*/, ""));
const spanOf = (match) => [match.index, match.index + match[0].length];

// What is known to be in an image: its references' words, or without them the caption's own.
function wordsFor(image) {
  const texts = image.references.length ? image.references : image.captions;
  return (image.words ??= new Set(texts.join("\n").match(WORD)?.map(singular)));
}

function setsApart(word, image, set) {
  const others = set.filter((other) => other !== image);
  const key = singular(word);
  if (!others.length || isGrammar(word) || !wordsFor(image).has(key)) return false;
  return others.filter((other) => wordsFor(other).has(key)).length <= Math.floor(others.length / 4);
}

function tellingSpans(text, image, set) {
  const spans = [];
  for (const match of text.matchAll(WORD)) {
    if (!setsApart(match[0], image, set)) continue;
    const joinsLast = spans.length && /^[ -]?$/.test(text.slice(spans.at(-1)[1], match.index));
    spans.push([joinsLast ? spans.pop()[0] : match.index, spanOf(match)[1]]);
  }
  return spans;
}

function twins(image, set, system) {
  const wording = (text) => text && (lower(text).match(TOKEN)?.join(" ") ?? text.trim());
  const plain = (one) => ((one.plain ??= [])[system] ??= wording(one.captions[system]));
  return plain(image) === null ? 0 : set.filter((other) => other !== image && plain(other) === plain(image)).length;
}

// Search --------------------------------------------------------------------------------------

let terms = []; // each is a word or a phrase, as tokens that must follow one another

function termsOf(query) {
  return (query.match(/["“„«][^"“”»]*["“”»]?|[^\s"“„«]+/g) ?? [])
    .map((typed) => ({ typed: typed.toLowerCase(), tokens: bare(typed).match(TOKEN) }))
    .filter(({ tokens }) => tokens);
}

const spaced = (text) => ` ${bare(text ?? "").match(TOKEN)?.join(" ") ?? ""} `;
const holds = (text, term) => text.includes(` ${term.tokens.join(" ")} `);
// A long number is found inside a name too, as 391895 in COCO_000000391895.jpg.
const placeInName = (name, { typed }) => (/\d{3}/.test(typed) ? name.toLowerCase().indexOf(typed) : -1);
const isNamed = (image) => terms.every((term) => holds(image.spacedName ??= spaced(image.name), term) || placeInName(image.name, term) >= 0);

// The terms are all in the text or all in the name, so "2 dogs" does not find the dogs of 2.jpg.
function search() {
  const isFound = ([target]) => isNamed(target) || terms.every((term) =>
    holds(target.text ??= [...target.captions, ...target.references, target.note].map(spaced).join("\n"), term));
  return [...new Set([...sets.filter(isFound), ...sets.filter((set) => set.slice(1).some(isNamed))])];
}

function hitSpans(text) {
  const found = [...text.matchAll(TOKEN)];
  return terms.flatMap(({ tokens }) => found.flatMap((first, place) =>
    tokens.every((token, step) => token === bare(found[place + step]?.[0] ?? ""))
      ? [[first.index, spanOf(found[place + tokens.length - 1])[1]]]
      : []));
}

// Text ----------------------------------------------------------------------------------------

// `layers` has each class's spans of the text, innermost first. Spans may overlap.
function decorated(className, text, layers) {
  const cuts = [...new Set([0, text.length, ...Object.values(layers).flat(2)])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).map((end, place) => Object.entries(layers)
    .filter(([, spans]) => spans.some(([from, to]) => from < end && end <= to))
    .reduce((inner, [kind]) => element(kind === "telling" ? "mark" : "span", { className: kind }, inner), text.slice(cuts[place], end)));
  return element("span", { className, dir: "auto" }, ...pieces);
}

// Whole words from the start of a text, or from just before the first one that was searched for.
function excerpt(text, hits) {
  const words = [...text.matchAll(TOKEN)].map(spanOf);
  const [from, to] = hits.toSorted(([a], [b]) => a - b)[0] ?? [0, 0];
  const start = to <= EXCERPT ? 0 : words.find(([place]) => place >= from - EXCERPT / 3)[0];
  return [start, Math.max(to, words.findLast(([, place]) => place <= start + EXCERPT)?.[1] ?? EXCERPT)];
}

function foldable(className, text, layers) {
  const hit = hitSpans(text);
  if (text.length <= LONG_TEXT) return decorated(className, text, { hit, ...layers });
  const [start, end] = excerpt(text, hit);
  const button = element("button", { type: "button", className: "fold" });
  const whole = element("div", {}, decorated(className, text, { hit, ...layers, rest: [[0, start], [end, text.length]] }), button);
  whole.classList.toggle("cut-start", start > 0);
  whole.classList.toggle("cut-end", end < text.length);
  const toggle = () => {
    const isFolded = whole.classList.toggle("folded");
    Object.assign(button, { textContent: isFolded ? "Show all" : "Show less", ariaExpanded: !isFolded });
  };
  button.addEventListener("click", (event) => {
    const { top } = button.getBoundingClientRect();
    toggle();
    // The button stays under the reader's finger as the text above it goes.
    if (event.isTrusted && whole.matches(".folded")) scrollBy(0, button.getBoundingClientRect().top - top);
  });
  toggle();
  return whole;
}

// `invented` has the start and end of each such name, in code points.
function highlighted(text, image, set, invented = []) {
  if (text === null) return element("span", { className: "absent" }, "no caption");
  if (!text.trim()) return element("span", { className: "absent" }, "empty caption");
  invented = invented.map((span) => span.map((points) => [...text].slice(0, points).join("").length));
  return foldable("words", text, { invented, telling: tellingSpans(text, image, set) });
}

function fileName(image) {
  const { name } = image;
  const numbers = terms.flatMap((term) => {
    const place = placeInName(name, term);
    return place < 0 ? [] : [[place, place + term.typed.length]];
  });
  const part = [...name.matchAll(/[^_/]+[_/]*/g)].map(spanOf); // a line breaks between these
  return decorated("name", name, { hit: isNamed(image) ? [...hitSpans(name), ...numbers] : [], part });
}

// Cards ---------------------------------------------------------------------------------------

function picture(image) {
  if (!image.picture) return hasPictures && element("div", { className: "no-picture" }, "no picture");
  return element("img", { src: `data:image/webp;base64,${image.picture}`, alt: image.name });
}

const systemName = (system) => [markers[system].cloneNode(true), " ", systems[system]];
const note = (image) => image.note && foldable("note", image.note, {});
const confidence = (image) => image.confidence !== null && element("span", { className: "merit" }, `Confidence ${image.confidence.toFixed(2)}`);

function captionCell(image, set, system) {
  const between = image.between[system];
  const merit = image.merits[system];
  const same = twins(image, set, system);
  const invented = image.invented[system];
  return element("td", {},
    systems.length > 1 && element("span", { className: "who" }, ...systemName(system)),
    highlighted(image.captions[system], image, set, invented),
    note(image),
    element("span", { className: "facts" },
      confidence(image),
      merit != null && element("span", { className: "merit" }, `Merit ${merit.toFixed(1)}`),
      between != null && element("span", { className: "between" }, `CIDErBtw ${between.toFixed(1)}`),
      invented?.length > 0 && element("span", { className: "fault" }, `${invented.length} invented`),
      same > 0 && element("span", { className: "twin" }, `same as ${same} other${same > 1 ? "s" : ""}`)));
}

const referenceList = (image, set) => element("ul", { className: "references" },
  ...image.references.map((text) => element("li", {}, highlighted(text, image, set))));

function referenceSection(set) {
  const [target, ...others] = set;
  const more = element("details", {}, element("summary", {}, "References of the look-alikes"));
  more.firstChild.addEventListener("click", () => more.append(...others.flatMap((image, index) =>
    [element("h4", {}, `Look-alike ${index + 1}`), referenceList(image, set)])), { once: true });
  return element("div", { className: "reference-section" },
    element("h4", {}, "The target's reference captions"), referenceList(target, set), more);
}

function changeLine(set) {
  if (!(chosen.order in CHANGES)) return null;
  const [before, after] = [rival(), chosen.system].map((system) => `${set[0].merits[system].toFixed(1)} (${systems[system]})`);
  return element("p", { className: `change ${gain(set) > 0 ? "better" : "worse"}` },
    `${gain(set) > 0 ? "+" : "−"}${Math.abs(gain(set)).toFixed(1)}: the target's merit goes from ${before} to ${after}`);
}

function setCard(set) {
  const hasNames = systems.length > 1 || set[0].references.length > 0;
  const heads = set.map((image, index) => element("th", { scope: "col" },
    set.length > 1 && element("span", { className: "role" }, index ? `Look-alike ${index}` : "Target"), picture(image), fileName(image)));
  const rows = systems.map((_, system) => element("tr", {},
    hasNames && element("th", { scope: "row" }, ...systemName(system)),
    ...set.map((image) => captionCell(image, set, system))));
  const table = element("table", { className: hasNames ? "named" : "" },
    element("thead", {}, element("tr", {}, hasNames && element("td", {}), ...heads)), element("tbody", {}, ...rows));
  table.style.setProperty("--columns", set.length);
  table.classList.toggle("alone", set.length === 1);
  return element("article", { className: "card set", tabIndex: -1, ariaLabel: set[0].name }, changeLine(set),
    element("div", { className: "scroll" }, table), set[0].references.length > 0 && referenceSection(set));
}

function plainCard(set) {
  const [image] = set;
  return element("article", { className: "card single", tabIndex: -1 },
    picture(image), fileName(image), highlighted(image.captions[0], image, set, image.invented[0]), note(image),
    element("span", { className: "facts" }, confidence(image)));
}

// Order ---------------------------------------------------------------------------------------

let chosen = {}; // what the controls say
let found = [], listed = []; // the sets that the search finds, and those that the order keeps

// Each system is compared with the first, and the first with the second.
const rival = () => (chosen.system ? 0 : 1);
const gain = ([target]) => target.merits[chosen.system] - target.merits[rival()];
const CHANGES = { improved: "got better", worsened: "got worse" };
const FAULTS = {
  invented: ([target], system) => target.invented[system].length,
  identical: (set, system) => twins(set[0], set, system),
};
const RANKS = { // the highest comes first, and a set that gets `false` is left out
  improved: (set) => gain(set) >= data.leastChange && gain(set),
  // By the share lost, so that a ruined caption comes before a good one that lost more points.
  worsened: (set) => -gain(set) >= data.leastChange && -gain(set) / (set[0].merits[rival()] + 0.01),
  doubtful: ([target]) => -(target.confidence ?? 2), // unchecked captions come last
  confusable: ([target]) => target.between[chosen.system],
  invented: (set) => FAULTS.invented(set, chosen.system) || false,
  identical: (set) => FAULTS.identical(set, chosen.system) || false,
};

function arranged() {
  if (chosen.order === "name") return found.sort(([a], [b]) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (!(chosen.order in RANKS)) return found;
  return found
    .map((set) => ({ set, rank: RANKS[chosen.order](set) }))
    .filter(({ rank }) => rank !== false)
    .sort((a, b) => b.rank - a.rank)
    .map(({ set }) => set);
}

function status(shown) {
  const count = (number) => number.toLocaleString("en");
  const all = `${count(sets.length)} ${sets.every((set) => set.length === 1) ? "images" : "sets"}`;
  const verbs = [terms.length && "match", CHANGES[chosen.order]].filter(Boolean).join(" and ");
  const some = verbs || listed.length < sets.length ? `${count(listed.length)} of ${all} ${verbs || "match"}` : all;
  const rivals = chosen.order in FAULTS ? systems.flatMap((name, system) => system === chosen.system ? []
    : `. “${name}” has ${count(found.filter((set) => FAULTS[chosen.order](set, system)).length)}`) : [];
  return `${some}, ${count(shown)} shown${rivals.join("")}`;
}

function showMore() {
  const list = byId("sets");
  const cards = listed.slice(list.childElementCount, list.childElementCount + SETS_A_PAGE).map(isPlainGrid ? plainCard : setCard);
  list.append(...cards);
  // Only a table that overflows needs to be a stop for the keyboard.
  for (const table of cards.map((card) => card.querySelector(".scroll"))) {
    if (table && table.scrollWidth > table.clientWidth) table.tabIndex = 0;
  }
  byId("status").textContent = status(list.childElementCount);
  byId("more").hidden = list.childElementCount === listed.length;
  return cards[0];
}

const toggles = () => [...document.querySelectorAll("summary, button")];

function refresh() {
  chosen = { search: byId("search").value, order: byId("order").value, system: byId("system")?.selectedIndex ?? 0 };
  if (byId("system")) byId("system").disabled = !(chosen.order in RANKS);
  terms = termsOf(chosen.search);
  found = search();
  listed = arranged();
  byId("sets").replaceChildren();
  showMore();
  chosen.clicks = toggles().flatMap((toggle, place) => (toggle.parentNode.open ? place : []));
  history.replaceState(chosen, "");
}

// After Back, the controls are set here and not by the browser, which would do it unannounced.
for (const control of byId("controls").querySelectorAll("input, select")) {
  control.value = history.state?.[control.id] ?? control.value;
  if (control.selectedIndex < 0) control.selectedIndex = 0; // the file was written anew
}
byId("sets").classList.toggle("plain", isPlainGrid);
byId("controls").addEventListener("input", refresh);
byId("more").addEventListener("click", (event) => showMore().focus({ preventScroll: !event.isTrusted }));
// What was opened is opened again after Back, so that the browser finds the reader's place.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("summary, button")) return;
  chosen.clicks.push(toggles().indexOf(target));
  history.replaceState(chosen, "");
}, { capture: true });
addEventListener("hashchange", () => history.replaceState(chosen, ""));
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("search").focus();
});
const clicks = history.state?.clicks ?? [];
refresh();
for (const place of clicks) toggles()[place]?.click();
