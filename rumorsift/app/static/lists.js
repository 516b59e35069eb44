// The lists of posts. A row shows its answer in place, and rows move only when their list is drawn again.
import { get } from "./api.js";
import { $, complain, element } from "./dom.js";

const answers = new Map(); // the latest that is known of each post, by id
const wholeTexts = new Map(); // of the cut posts that were opened
const layouts = {}; // what each list was last drawn from
let choices = [];

export const answerOf = (id) => answers.get(id) ?? [];
export const listedIds = () => [...new Set([...document.querySelectorAll("[data-id]")].map((row) => row.dataset.id))];
export const setChoices = (all) => (choices = all);

export function showAnswers(pairs) {
  for (const [id, answer] of pairs) answers.set(id, answer);
  for (const button of document.querySelectorAll("[data-id] > button")) {
    button.ariaPressed = String(button.value === JSON.stringify(answerOf(button.parentNode.dataset.id)));
  }
}

// A post's text, with a way to the rest of it if it was cut.
export function readable(post) {
  if (!post.cut || wholeTexts.has(post.id)) return element("span", {}, wholeTexts.get(post.id) ?? post.text);
  const open = ({ text }) => {
    wholeTexts.set(post.id, text);
    span.textContent = text;
  };
  const onclick = () => get("text", { id: post.id }).then(open, complain);
  const span = element("span", {}, `${post.text}… `, element("button", { className: "small", onclick }, "Read all"));
  return span;
}

export function row(post, ...more) {
  const buttons = element("div", { className: "buttons" });
  buttons.dataset.id = post.id;
  if ("score" in post) buttons.append(element("b", {}, percent(post)));
  buttons.append(...choices.map((choice) => element("button", { className: "small", value: JSON.stringify(choice) }, choice.at(-1))));
  return element("li", {}, element("p", { dir: "auto" }, readable(post)), buttons, ...more);
}

const percent = (post) => `${Math.round(100 * post.score)}%`;

function reason(near) {
  const summary = element("summary", {}, "Like ", element("b", {}, near.answer.at(-1)), ": ", readable(near));
  return element("details", { className: "quiet reason" }, summary);
}

export function lead(post) {
  const summary = element("summary", { className: "quiet" }, `Near-duplicates: ${post.alike.length + post.more}`);
  const alike = element("details", { hidden: !post.alike.length }, summary, element("ol", {}, ...post.alike.map((one) => row(one))));
  return row(post, ...post.reasons.map(reason), alike);
}

// Draw a list from these posts, unless it is held: then its button offers to.
export function offer(id, posts, make, isHeld) {
  const layout = JSON.stringify([choices, posts.map(({ answer, ...rest }) => rest)]);
  const update = $(`update-${id}`);
  showAnswers(posts.flatMap((post) => [post, ...(post.alike ?? [])]).map((post) => [post.id, post.answer]));
  const redraw = () => {
    if (layouts[id] !== layout) $(id).replaceChildren(...posts.map((post) => make(post)));
    layouts[id] = layout;
    showAnswers([]);
    if (update) update.disabled = true;
  };
  if (!isHeld) redraw();
  else Object.assign(update, { disabled: layouts[id] === layout, onclick: redraw });
}
