// Draws the gallery from the JSON in the page, a screenful at a time.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { systems, images } = data;
const sets = data.sets.map((members) => members.map((position) => images[position]));
const functionWords = new Set(data.functionWords);
const markers = [...byId("markers").content.children];
const isPlainGrid = systems.length === 1 && !data.merit && sets.every((set) => set.length === 1);
const SETS_A_PAGE = isPlainGrid ? 60 : 12;
const WORD = /([\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['’]\p{L}+)?)/u;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean)); // strings become text, never markup
  return node;
}

// Words ---------------------------------------------------------------------------------------

const wordsOf = (text) => text.toLowerCase().split(WORD).filter((_, index) => index % 2);
const singular = (word) => word.replace(/['’]s$|(?<=ss|sh|ch|x)es$|(?<=..[^s])s$/, "");

// What is known to be in an image: its references' words, or without them the caption's own.
function wordsFor(image) {
  const texts = image.references.length ? image.references : image.captions;
  return (image.words ??= new Set(wordsOf(texts.join(" ")).map(singular)));
}

function setsApart(word, image, set) {
  const others = set.filter((other) => other !== image);
  const key = singular(word);
  if (!others.length || functionWords.has(word.replace(/['’].*/, "")) || !wordsFor(image).has(key)) return false;
  return others.filter((other) => wordsFor(other).has(key)).length <= Math.floor(others.length / 4);
}

// `invented` has the start and end of each such name, in code points.
function highlighted(text, image, set, invented = []) {
  if (text === null) return element("span", { className: "absent" }, "no caption");
  if (!text.trim()) return element("span", { className: "absent" }, "empty caption");
  const words = element("span", { className: "words", dir: "auto" });
  const letters = [...text];
  let done = 0;
  for (const [start, end] of invented) {
    appendMarked(words, letters.slice(done, start).join(""), image, set);
    words.append(element("span", { className: "invented", title: "Invented" }, letters.slice(start, end).join("")));
    done = end;
  }
  appendMarked(words, letters.slice(done).join(""), image, set);
  return words;
}

function appendMarked(words, text, image, set) {
  const parts = text.split(WORD); // the words are at the odd places
  const isMarked = parts.map((part, index) => index % 2 && setsApart(part.toLowerCase(), image, set));
  parts.forEach((part, index) => {
    const joinsMarks = isMarked[index - 1] && isMarked[index + 1] && /^[ -]$/.test(part);
    if (!isMarked[index] && !joinsMarks) words.append(part);
    else if (words.lastChild?.nodeName === "MARK") words.lastChild.append(part);
    else words.append(element("mark", {}, part));
  });
}

function twins(image, set, system) {
  const plain = (one) =>
    one.captions[system] === null ? null : ((one.plain ??= [])[system] ??= wordsOf(one.captions[system]).join(" "));
  const own = plain(image);
  return own === null ? 0 : set.filter((other) => other !== image && plain(other) === own).length;
}

// Cards ---------------------------------------------------------------------------------------

function picture(image) {
  if (!image.picture) return data.hasPictures && element("div", { className: "no-picture" }, "no picture");
  return element("img", { src: `data:image/webp;base64,${image.picture}`, alt: image.name });
}

const systemName = (system) => [markers[system].cloneNode(true), " ", systems[system]];
const fileName = (image) => element("span", { className: "name", title: image.name }, element("bdi", {}, image.name));
const note = (image) => image.note && element("span", { className: "note", dir: "auto" }, image.note);

function captionCell(image, set, system) {
  const between = image.between[system];
  const merit = image.merits?.[system];
  const same = twins(image, set, system);
  return element("td", {},
    systems.length > 1 && element("span", { className: "who" }, ...systemName(system)),
    highlighted(image.captions[system], image, set, image.invented?.[system]),
    note(image),
    element("span", { className: "facts" },
      merit != null && element("span", { className: "merit" }, `${data.merit} ${merit.toFixed(1)}`),
      between != null && element("span", { className: "between", title: "CIDErBtw" }, between.toFixed(1)),
      same > 0 && element("span", { className: "twin" }, `same as ${same} other${same > 1 ? "s" : ""}`)));
}

function referenceList(image, set) {
  return element("ul", { className: "references" }, ...image.references.map((text, index) => {
    const weight = image.weights[index];
    const bar = element("span", { className: "bar" }, element("i", {}));
    bar.firstChild.style.width = `${(100 * weight) / 1.5}%`;
    const shown = element("span", { className: "weight", title: "Training weight" }, bar, weight?.toFixed(2));
    return element("li", {}, weight !== undefined && shown, highlighted(text, image, set));
  }));
}

function referenceSection(set) {
  const [target, ...others] = set;
  const more = element("details", {}, element("summary", {}, "References of the look-alikes"));
  more.addEventListener("toggle", () => more.append(...others.flatMap((image, index) =>
    [element("h4", {}, `Look-alike ${index + 1}`), referenceList(image, set)])), { once: true });
  return element("div", { className: "reference-section" },
    element("h4", {}, "The target's reference captions, with their weights"), referenceList(target, set), more);
}

function setCard(set) {
  const hasNames = systems.length > 1 || set[0].references.length > 0;
  const heads = set.map((image, index) => element("th", { scope: "col" },
    set.length > 1 && element("span", { className: "role" }, index ? `Look-alike ${index}` : "Target"), fileName(image), picture(image)));
  const rows = systems.map((_, system) => element("tr", {},
    hasNames && element("th", { scope: "row" }, ...systemName(system)),
    ...set.map((image) => captionCell(image, set, system))));
  const table = element("table", { className: hasNames ? "named" : "" },
    element("thead", {}, element("tr", {}, hasNames && element("td", {}), ...heads)), element("tbody", {}, ...rows));
  table.style.setProperty("--columns", set.length);
  table.classList.toggle("alone", set.length === 1);
  return element("article", { className: "card set", tabIndex: -1, ariaLabel: set[0].name },
    element("div", { className: "scroll" }, table), set[0].references.length > 0 && referenceSection(set));
}

function plainCard(set) {
  const [image] = set;
  return element("article", { className: "card single", tabIndex: -1 },
    picture(image), fileName(image), highlighted(image.captions[0], image, set, image.invented?.[0]), note(image));
}

// Search and order ----------------------------------------------------------------------------

const gain = ([target], system) => target.merits[system] - target.merits[0];
const ifClear = (change, rank) => change >= data.leastChange && rank;
const RANKS = { // the highest comes first, and a set that gets `false` is left out
  improved: (set, system) => ifClear(gain(set, system), gain(set, system)),
  // By the share lost, so that a ruined caption comes before a good one that lost more points.
  worsened: (set, system) => ifClear(-gain(set, system), -gain(set, system) / (set[0].merits[0] + 0.01)),
  confusable: ([target], system) => target.between[system],
  invented: ([target], system) => target.invented[system].length || false,
  identical: (set, system) => twins(set[0], set, system) || false,
};

function search(query) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean).map((term) =>
    new RegExp((/^[a-z]/.test(term) ? "(?<![a-z])" : "") + term.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")));
  return sets.filter(([target]) => terms.every((term) =>
    term.test(target.text ??= [target.name, ...target.captions, ...target.references, target.note].join("\n").toLowerCase())));
}

function arrange(found, order, system) {
  if (order === "name") return found.sort(([a], [b]) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (!(order in RANKS)) return found;
  return found
    .map((set) => ({ set, rank: RANKS[order](set, system) }))
    .filter(({ rank }) => rank !== false)
    .sort((a, b) => b.rank - a.rank)
    .map(({ set }) => set);
}

let listed = [];

function showMore() {
  const list = byId("sets");
  const cards = listed.slice(list.childElementCount, list.childElementCount + SETS_A_PAGE).map(isPlainGrid ? plainCard : setCard);
  list.append(...cards);
  // Only a table that overflows needs to be a stop for the keyboard.
  for (const table of cards.map((card) => card.querySelector(".scroll"))) {
    if (table && table.scrollWidth > table.clientWidth) table.tabIndex = 0;
  }
  const count = (number) => number.toLocaleString("en");
  const noun = sets.every((set) => set.length === 1) ? "images" : "sets";
  byId("status").textContent = (listed.length === sets.length
    ? `${count(sets.length)} ${noun}`
    : `${count(listed.length)} of ${count(sets.length)} ${noun} match`) + `, ${count(list.childElementCount)} shown`;
  byId("more").hidden = list.childElementCount === listed.length;
  return cards[0];
}

function refresh() {
  const order = byId("order").value;
  const chooser = byId("system");
  if (chooser) {
    // The first system is what the others improve on.
    chooser.options[0].disabled = order === "improved" || order === "worsened";
    if (chooser.selectedOptions[0].disabled) chooser.selectedIndex = 1;
    chooser.disabled = !(order in RANKS);
  }
  listed = arrange(search(byId("search").value), order, chooser?.selectedIndex ?? 0);
  byId("sets").replaceChildren();
  showMore();
}

byId("sets").classList.toggle("plain", isPlainGrid);
byId("controls").addEventListener("input", refresh);
byId("more").addEventListener("click", () => showMore().focus());
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("search").focus();
});
refresh();
