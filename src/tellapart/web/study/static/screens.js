// What each protocol shows.

import { element } from "./dom.js";

const DISTINCTIVE = "A distinctive caption would let you pick this image out from similar ones.";
const ACCURATE = "An accurate one says only what is true of it.";

const letter = (place) => String.fromCharCode(65 + place);
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, step) => from + step);
const keyCap = (key) => element("kbd", { ariaHidden: "true" }, String(key));
const picture = (trial, place, alt) => element("img", { src: `trials/${trial.position}/pictures/${place}`, alt });

function caption(text, label) {
  const words = element("span", { dir: "auto" }, text.trim() || "(empty caption)");
  return element("p", { className: "caption" }, ...(label ? [element("b", {}, label)] : []), words);
}

// One number of the answer. `key` is the number that is typed to pick an option.
function question(number, legend, className, options) {
  const labels = options.map(({ value, key = value, content }) => {
    const input = element("input", { type: "radio", name: `q${number}`, value });
    input.dataset.key = key;
    return element("label", {}, input, ...content);
  });
  const choices = element("div", { className: `options ${className}` }, ...labels);
  return element("fieldset", { className: "question", tabIndex: -1 }, element("legend", {}, legend), choices);
}

const besidePicture = (trial, ...parts) => [
  element("div", { className: "split" }, picture(trial, 0, "The image to judge"), element("div", {}, ...parts)),
];
const letteredCaptions = (trial) => trial.captions.map((text, place) => caption(text, letter(place)));

export const PROTOCOLS = {
  retrieval: {
    task: "Pick which of two images a caption describes",
    title: "Which image does the caption describe?",
    help: "If both fit, or neither, pick the closer match.",
    keys: "Press 1 or 2, then Enter.",
    build: (trial) => [
      caption(trial.captions[0]),
      question(0, "Choose an image", "pictures", [0, 1].map((value) => ({
        value, key: value + 1, content: [picture(trial, value, `Image ${value + 1}`), keyCap(value + 1)],
      }))),
    ],
  },
  choice: {
    task: "Pick the better of two captions",
    title: "Which caption is better?",
    help: `${DISTINCTIVE} ${ACCURATE}`,
    keys: "Press 1 or 2 for each question, then Enter. Backspace undoes.",
    build: (trial) => besidePicture(
      trial,
      ...letteredCaptions(trial),
      ...["More distinctive", "More accurate"].map((legend, number) =>
        question(number, legend, "buttons", [0, 1].map((value) => ({
          value, key: value + 1, content: [`Caption ${letter(value)}`, keyCap(value + 1)],
        })))),
    ),
  },
  rating: {
    task: "Rate captions from 1 to 5",
    title: "Rate each caption, from 1 (poor) to 5 (excellent)",
    help: `${DISTINCTIVE} ${ACCURATE}`,
    keys: "Press 1 to 5 for each scale in turn, then Enter. Backspace undoes.",
    build: (trial) => besidePicture(trial, ...letteredCaptions(trial).map((text, place) =>
      element("div", { className: "rated" }, text, ...["Distinctiveness", "Accuracy"].map((name, index) =>
        question(2 * place + index, `${name} of ${letter(place)}`, "scale", range(1, 5).map((value) => ({
          value, content: [String(value)],
        }))))))),
  },
  comparison: {
    task: "Say how much better one caption singles out its image than another",
    title: "Which caption is more distinctive, and by how much?",
    help: DISTINCTIVE,
    keys: "Type a number, such as -2 or 4, or use ← and →. Then press Enter.",
    build: (trial) => besidePicture(
      trial,
      ...letteredCaptions(trial),
      question(0, "From −6 (A, absolutely) to 6 (B, absolutely)", "scale sided", range(-6, 6).map((value) => ({
        value,
        content: [String(value).replace("-", "−"), element("small", {}, ["A", "same", "B"][Math.sign(value) + 1])],
      }))),
    ),
  },
};
