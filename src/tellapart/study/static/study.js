// Shows one trial at a time. The server keeps the place, so the page stores nothing.

const byId = (id) => document.getElementById(id);
const form = byId("form");
const DISTINCTIVE = "A distinctive caption would let you pick this image out from similar ones.";
const ACCURATE = "An accurate one says only what is true of it.";

let trial = null;
let isSending = false;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children); // strings become text, never markup
  return node;
}

const letter = (place) => String.fromCharCode(65 + place);
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, step) => from + step);

function picture(place, alt) {
  const image = element("img", { src: `trials/${trial.position}/pictures/${place}`, alt });
  image.onerror = () => complain("A picture did not load. Please reload the page.");
  return image;
}

function caption(text, label) {
  const words = element("span", { dir: "auto" }, text.trim() || "(empty caption)");
  return element("p", { className: "caption" }, ...(label ? [element("b", {}, label)] : []), words);
}

// One number of the answer. `key` is the digit that picks an option.
function question(number, legend, className, options) {
  const labels = options.map(({ value, key, content }) => {
    const input = element("input", { type: "radio", name: `q${number}`, value });
    if (key !== undefined) input.dataset.key = key;
    return element("label", {}, input, ...content);
  });
  const choices = element("div", { className: `options ${className}` }, ...labels);
  return element("fieldset", {}, element("legend", {}, legend), choices);
}

const besidePicture = (...parts) => [
  element("div", { className: "split" }, picture(0, "The image to judge"), element("div", {}, ...parts)),
];
const letteredCaptions = () => trial.captions.map((text, place) => caption(text, letter(place)));
const keyCap = (key) => element("kbd", { ariaHidden: "true" }, String(key));

const PROTOCOLS = {
  retrieval: {
    title: "Which image does the caption describe?",
    help: "If both fit, or neither, pick the closer match.",
    keys: "Press 1 or 2, then Enter.",
    build: () => [
      caption(trial.captions[0]),
      question(0, "Choose an image", "pictures", [0, 1].map((value) => ({
        value, key: value + 1, content: [picture(value, `Image ${value + 1}`), keyCap(value + 1)],
      }))),
    ],
  },
  choice: {
    title: "Which caption is better?",
    help: `${DISTINCTIVE} ${ACCURATE}`,
    keys: "Press 1 or 2 for each question, then Enter.",
    build: () => besidePicture(
      ...letteredCaptions(),
      ...["More distinctive", "More accurate"].map((legend, number) =>
        question(number, legend, "buttons", [0, 1].map((value) => ({
          value, key: value + 1, content: [`Caption ${letter(value)}`, keyCap(value + 1)],
        })))),
    ),
  },
  rating: {
    title: "Rate each caption, from 1 (poor) to 5 (excellent)",
    help: `${DISTINCTIVE} ${ACCURATE}`,
    keys: "Press 1 to 5 for each scale in turn, then Enter.",
    build: () => besidePicture(...letteredCaptions().map((text, place) =>
      element("div", { className: "rated" }, text, ...["Distinctiveness", "Accuracy"].map((name, index) =>
        question(2 * place + index, `${name} of ${letter(place)}`, "scale", range(1, 5).map((value) => ({
          value, key: value, content: [String(value)],
        }))))))),
  },
  comparison: {
    title: "Which caption is more distinctive, and by how much?",
    help: DISTINCTIVE,
    keys: "Press 0 for no difference, or move with the arrow keys, then Enter.",
    build: () => besidePicture(
      ...letteredCaptions(),
      question(0, "From −6 (A, absolutely) to 6 (B, absolutely)", "scale", range(-6, 6).map((value) => ({
        value, key: value === 0 ? 0 : undefined, content: [String(value).replace("-", "−")],
      }))),
      element("p", { className: "ends" }, ...["← A", "No difference", "B →"].map((end) => element("span", {}, end))),
    ),
  },
};

const questions = () => [...form.querySelectorAll("fieldset")];
const chosen = (fieldset) => fieldset.querySelector(":checked");
const complain = (message) => { byId("trouble").textContent = message; };
const refreshButton = () => { byId("next").disabled = !questions().every(chosen); };

function show(state) {
  trial = state.trial;
  complain("");
  Object.assign(byId("progress"), { max: state.total || 1, value: state.done });
  byId("count").textContent = `${state.done} of ${state.total} done`;
  form.hidden = byId("leave").hidden = !trial;
  byId("finished").hidden = Boolean(trial);
  if (!trial) return byId("finished").querySelector("h1").focus();
  const protocol = PROTOCOLS[trial.protocol];
  for (const part of ["title", "help", "keys"]) byId(part).textContent = protocol[part];
  byId("stage").replaceChildren(...protocol.build());
  refreshButton();
  byId("title").focus();
  scrollTo(0, 0);
}

async function exchange(address, options, trouble) {
  isSending = true;
  try {
    const response = await fetch(address, { ...options, signal: AbortSignal.timeout(60_000) });
    if (!response.ok) throw new Error(response.statusText);
    show(await response.json());
  } catch {
    complain(trouble);
  } finally {
    isSending = false;
  }
}

// Choosing and sending are two steps, so that a double click cannot answer the next trial too.
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (isSending || !questions().every(chosen)) return;
  const body = JSON.stringify(questions().map((fieldset) => Number(chosen(fieldset).value)));
  exchange(
    `trials/${trial.position}`,
    { method: "POST", headers: { "Content-Type": "application/json" }, body },
    "Your answer may not be saved yet. Check your connection, and press Next again.",
  );
});
form.addEventListener("change", refreshButton);

// A digit answers the question that has the focus, or the first open one, and moves on.
function answerByDigit(digit) {
  const all = questions();
  const current = document.activeElement.closest("fieldset") ?? all.find((one) => !chosen(one));
  const input = current?.querySelector(`[data-key="${digit}"]`);
  if (!input) return;
  input.click();
  const following = all[all.indexOf(current) + 1];
  (following ? chosen(following) ?? following.querySelector("input") : input).focus();
}

// The first arrow starts from the middle of the scale, so that neither end is easier to reach.
function startScale(step) {
  const input = form.querySelector(`[value="${step}"]`);
  input.click();
  input.focus();
}

document.addEventListener("keydown", (event) => {
  if (!trial || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key === "Enter") {
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  } else if (/^\d$/.test(event.key) && !event.repeat) {
    answerByDigit(event.key);
  } else if (step && trial.protocol === "comparison" && !chosen(form)) {
    event.preventDefault();
    startScale(step);
  }
});

exchange("next", {}, "The study cannot be reached. Please reload the page.");
