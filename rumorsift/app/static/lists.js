// The lists of posts. A row shows its answer in place, and rows move only when their list is drawn again.
import { showWhy, writeNote } from "./dialogs.js";
import { $, element, percent } from "./dom.js";
import { about, extras, readable } from "./posts.js";
import { state } from "./state.js";

const answers = new Map(); // the latest that is known of each post, by id
const drawn = {}; // each list's rows, by what they were drawn from

export const answerOf = (id) => answers.get(id) ?? [];
export const listedIds = () => [...new Set([...document.querySelectorAll("[data-id]")].map((row) => row.dataset.id))];

export function showAnswers(pairs) {
  for (const [id, answer] of pairs) answers.set(id, answer);
  for (const button of document.querySelectorAll("[data-id] > button[value]")) {
    button.ariaPressed = String(button.value === JSON.stringify(answerOf(button.parentNode.dataset.id)));
  }
}

export const showAnswersOf = (posts) => showAnswers(posts.map((post) => [post.id, post.answer]));

export const choiceButtons = (properties = {}) =>
  state.choices.map((choice) => element("button", { className: "small", value: JSON.stringify(choice), ...properties }, choice.at(-1)));

export function row(post, ...more) {
  const tool = (name, open) => element("button", { className: "plain", onclick: () => open(post) }, name);
  const score = post.score != null && element("span", { className: "quiet" }, `Guess: ${percent(post.score)} `, element("bdi", {}, state.status.positive));
  const buttons = element("div", { className: "buttons" }, ...choiceButtons(), tool("Why?", showWhy), tool("Note", writeNote), score);
  buttons.dataset.id = post.id;
  const details = about(post);
  const people = post.people.length && element("p", { className: "quiet" }, post.people.map(([who, label]) => `${who}: ${label}`).join(" · "));
  const text = element("p", { dir: "auto" }, readable(post));
  return element("li", {}, text, details.length && element("p", { className: "quiet" }, ...details), ...extras(post), people, ...more, buttons);
}

// Rows that stay are left alone, since laying out a whole list again would keep the next post waiting.
function arrange(list, rows) {
  for (const old of [...list.children]) if (!rows.includes(old)) old.remove();
  rows.forEach((row, place) => list.children[place] === row || list.insertBefore(row, list.children[place] ?? null));
}

// Draw a list from these items, unless it is held: then its button offers to.
export function offer(id, items, make, isHeld) {
  const keys = items.map(({ answer, ...rest }) => JSON.stringify([state.choices, rest]));
  const update = $(`update-${id}`);
  const redraw = () => {
    drawn[id] = new Map(keys.map((key, place) => [key, drawn[id]?.get(key) ?? make(items[place])]));
    arrange($(id), [...drawn[id].values()]);
    showAnswers([]);
    if (update) update.disabled = true;
  };
  if (!isHeld) redraw();
  else Object.assign(update, { disabled: `${[...(drawn[id]?.keys() ?? [])]}` === `${keys}`, onclick: redraw });
}
