// Ticking a story's posts, and labelling them together.
import { get } from "./api.js";
import { answer, staysOpen } from "./changes.js";
import { counted, element } from "./dom.js";
import { select, selected, ticksOf } from "./selection.js";
import { answerOf } from "./standings.js";
import { change, inTurn } from "./state.js";

const NONE = "No post is ticked, so nothing was labelled. Tick or select one, or press Esc for the post to label.";

const boxes = (story) => [...story.querySelectorAll("li > input")];

export function showTicks(story) {
  const ticks = ticksOf(story);
  for (const box of boxes(story)) box.checked = ticks.has(box.value);
  const below = ticks.size - boxes(story).filter((box) => box.checked).length;
  const words = `${ticks.size.toLocaleString("en")} ticked${below ? `, ${below.toLocaleString("en")} not shown` : ""}:`;
  story.querySelector(".ticking input").checked = ticks.size > 0;
  story.querySelector(".ticking label span").textContent = ticks.size ? words : "Tick the unlabelled posts";
  story.querySelector(".ticking fieldset").disabled = !ticks.size;
  select();
}

// The ticks are read in turn, as some may still be on their way.
export function answerTicked(story, after) {
  change(async () => {
    const ticks = ticksOf(story);
    if (!ticks.size) return NONE;
    const ids = [...ticks];
    const loaded = new Set(boxes(story).map((box) => box.value));
    await answer(Object.fromEntries(ids.map((id) => [id, loaded.has(id) ? answerOf(id) : []])), after, true);
    if (story.querySelector(".ticking button:focus")) story.querySelector(".ticking input").focus(); // before it is disabled
    if (selected() === story) select(story); // and not the row that has the focus, which may have been left out on purpose
    for (const id of ids) ticks.delete(id);
    if (story.open) showTicks(story);
    return `${counted(ids.length, "post")}: ${after.at(-1)}. Press u to undo. ${staysOpen(ids) ?? ""}`.trim();
  });
}

// The rows are ticked at once. The posts below them follow, or are unticked again, in turn.
function tickAll(story, id, isTicked) {
  const ticks = ticksOf(story);
  const loaded = new Set(boxes(story).map((box) => box.value));
  ticks.clear();
  if (isTicked) for (const post of loaded) if (!answerOf(post).length) ticks.add(post);
  showTicks(story);
  inTurn(async () => {
    const unanswered = isTicked ? await get("unanswered", { story: id }) : [];
    if (!story.open) return;
    for (const post of ticks) if (!loaded.has(post)) ticks.delete(post);
    for (const post of unanswered) if (!loaded.has(post)) ticks.add(post);
    showTicks(story);
  });
}

export function tickingBar(story, id) {
  const box = element("input", { type: "checkbox", onchange: () => tickAll(story, id, box.checked) });
  const onclick = ({ target }) => target.matches("button") && answerTicked(story, JSON.parse(target.value));
  return element("div", { className: "ticking buttons" }, element("label", {}, box, element("span")), element("fieldset", { className: "choices", onclick }));
}

export function tickBox(story, post) {
  const onchange = ({ target }) => {
    if (target.checked) ticksOf(story).add(post.id);
    else ticksOf(story).delete(post.id);
    showTicks(story);
  };
  return element("input", { type: "checkbox", value: post.id, ariaLabel: `Tick: ${post.text.slice(0, 80)}`, onchange });
}
