// The answer on the screen, and the keys that change it. A browser's own arrows are not used:
// they wrap round a scale, and Down, which people press to scroll, changes the choice.

const stage = document.getElementById("stage");
const LINE = 40; // pixels, about what an arrow scrolls

let picks = []; // in order, for Backspace
let wasClicked = false; // then the focused question is done with, and a digit is for the next
let lastKey = "";
let isNegative = false;

const questions = () => [...stage.querySelectorAll(".question")];
const chosen = (question) => question.querySelector(":checked");
const current = () => document.activeElement.closest(".question") ?? openQuestion() ?? picks.at(-1).closest(".question");

export const answer = () => questions().map((question) => Number(chosen(question).value));

// The first question without an answer, from this one on and then from the top.
export function openQuestion(from) {
  const all = questions();
  return [...all.slice(Math.max(all.indexOf(from), 0)), ...all].find((question) => !chosen(question));
}

export function forgetPicks() {
  picks = [];
  lastKey = "";
}

// With nothing chosen, the focus is on the question: on its first option, Space would choose that.
export function goTo(question) {
  (chosen(question) ?? question).focus({ preventScroll: true });
  question.scrollIntoView({ block: "nearest" });
}

function pick(input) {
  input.click();
  wasClicked = false;
}

// A digit that is struck twice keeps its sign.
function type(digit) {
  isNegative = lastKey === "-" || (isNegative && lastKey === digit);
  const question = (wasClicked && openQuestion(current())) || current();
  const input = question.querySelector(`[data-key="${isNegative ? -digit : digit}"]`);
  isNegative &&= Boolean(input);
  if (!input) return;
  pick(input);
  goTo(openQuestion(question) ?? question);
}

// The first step is from the middle, so that neither end is easier to reach.
function move(step) {
  const question = current();
  const inputs = [...question.querySelectorAll("input")];
  const from = chosen(question) ? inputs.indexOf(chosen(question)) : (inputs.length - 1) / 2;
  pick(inputs[Math.min(Math.max(from + step, 0), inputs.length - 1)]);
  goTo(question);
}

function undo() {
  const last = picks.pop();
  if (!last) return;
  last.checked = false;
  const earlier = picks.findLast((input) => input.name === last.name);
  if (earlier) earlier.checked = true;
  wasClicked = false;
  goTo(last.closest(".question"));
}

function actionOf({ key, repeat }) {
  if (/^\d$/.test(key) && !repeat) return () => type(key);
  return {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    ArrowUp: () => scrollBy(0, -LINE),
    ArrowDown: () => scrollBy(0, LINE),
    Backspace: undo,
  }[key];
}

stage.addEventListener("change", (event) => picks.push(event.target));
stage.addEventListener("click", () => { wasClicked = true; });
stage.addEventListener("focusin", () => { wasClicked = false; });

document.addEventListener("keydown", (event) => {
  if (stage.disabled || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = actionOf(event);
  if (action) event.preventDefault();
  if (event.repeat && event.key !== lastKey) return; // held since an earlier trial
  action?.();
  if (event.key !== "Shift") lastKey = event.key; // some keyboards need it for digits
});
