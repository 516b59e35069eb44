// What the advisers said of a post. The server sends that only once this person has labelled it.
import { $, element, heldHeight, joined, percent } from "./dom.js";
import { state } from "./state.js";

const HIDDEN = "Advice is hidden until you label the post.";
const written = new WeakMap(); // the advice that each box shows

const shows = (box, advice) => written.get(box) === JSON.stringify(advice);

// The class comes first, as a long name may be cut off.
function opinion([adviser, name, chance]) {
  const doubt = chance < 1 && ` (${percent(chance)})`;
  return element("span", {}, element("b", {}, element("bdi", {}, name)), doubt, " from ", element("bdi", {}, adviser));
}

function write(box, advice, opening = "Advice: ") {
  if (shows(box, advice)) return;
  written.set(box, JSON.stringify(advice));
  if (!advice) box.replaceChildren(HIDDEN);
  else if (!advice.length) box.replaceChildren(opening, "none");
  else box.replaceChildren(opening, ...joined(advice.map(opinion)));
}

export const showLastAdvice = (advice = null) => write($("last-advice"), advice, "Advice on your previous post: ");

// A row's line keeps its height, as its list may be in use.
export function showAdvice(box, advice) {
  if (box.hidden || shows(box, advice)) return;
  if (box.offsetHeight) box.style.height = heldHeight(box, true);
  write(box, advice);
}

// Give it the room that it needs. That may move rows.
export function unfoldAdvice(box, advice) {
  box.hidden = !state.status?.advisers.length;
  box.style.height = "";
  if (!box.hidden) write(box, advice);
}
