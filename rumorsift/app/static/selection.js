// What the keys act on: the post to label, a row, or a story's ticked posts. It is always marked.
import { $ } from "./dom.js";

const card = $("asking");
const posts = new WeakMap(); // by the card or the row that shows each
const ticks = new WeakMap(); // the ticked posts' ids by story, whether or not their rows are loaded
let place = card;

export function hold(box, post) {
  posts.set(box, post);
  if (post) box.dataset.post = post.id;
  else delete box.dataset.post;
}

export const postIn = (box) => posts.get(box);

export function ticksOf(story) {
  if (!ticks.has(story)) ticks.set(story, new Set());
  return ticks.get(story);
}

// In a story, any ticks come before the row that was last gone to.
export function selected() {
  if (!place.isConnected) place = card;
  const story = place.closest(".story");
  return story && ticksOf(story).size ? story : place;
}

export function select(box = place) {
  place = box;
  const marked = selected();
  for (const other of document.querySelectorAll(".selected")) if (other !== marked) other.classList.remove("selected");
  marked.classList.add("selected");
}

export function isInView(box) {
  const read = box === card ? $("reading") : box;
  const { top, bottom } = read.getBoundingClientRect();
  const frame = box.closest("#history")?.getBoundingClientRect(); // which scrolls on a phone
  const line = parseFloat(getComputedStyle(box === card ? $("post") : box).lineHeight);
  const start = Math.max(0, frame?.top ?? 0);
  const end = Math.min(innerHeight, frame?.bottom ?? innerHeight);
  const isAbove = box === card ? top < start - line / 2 : bottom - line < start;
  return !isAbove && top + line < end;
}

function follow({ target }) {
  if (target === $("search")) return select(card);
  const box = target.closest?.("#asking, li[data-post], .story");
  if (box) select(box);
}

document.addEventListener("focusin", follow);
document.addEventListener("pointerdown", follow);
select(card);
