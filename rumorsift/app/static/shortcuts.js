// What each key does.
import { answerCurrent, undo, whileInView } from "./asking.js";
import { showHelp, showWhy, writeNote } from "./dialogs.js";
import { $, say } from "./dom.js";
import { CLASS_KEYS, shortcut } from "./keys.js";
import { pressInSearch } from "./search.js";
import { state } from "./state.js";
import { answerTicked } from "./stories.js";

const STOPS = "summary, .ticking input, li > input, ol:not(.story ol) > li > .buttons > button:first-child";

const ACTIONS = {
  u: undo,
  w: () => whileInView(showWhy),
  n: () => whileInView(writeNote),
  t: () => ($("stories").querySelector("summary") ?? $("orders").firstElementChild).focus(),
  h: () => ($("history").querySelector("button") ?? $("reviews").firstElementChild).focus(),
  "/": () => {
    $("search").focus();
    $("search").select();
  },
  "?": showHelp,
  escape: () => {
    $("reading").focus({ preventScroll: true });
    scrollTo(0, 0);
  },
};

// Go to the next or the last row of the list that has the focus.
function move(from, isDown) {
  const stops = [...from.closest(".list").querySelectorAll(STOPS)];
  const position = isDown ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  stops.filter((stop) => from.compareDocumentPosition(stop) & position).at(isDown ? 0 : -1)?.focus();
}

function answer(target, after) {
  const story = target.closest?.(".story[open]");
  if (state.waiting && story) return; // the ticks may be on their way
  if (answerTicked(story, after)) return;
  // The person is looking at this story, and has not read the post to label.
  if (story && target.matches("input")) return say("alert", "No post is ticked, so that key did nothing. Space ticks one, and Esc goes back to the post to label.");
  whileInView(() => {
    if (target.closest?.(".list")) target.blur(); // the person has left that list
    answerCurrent(after);
  });
}

function press(event) {
  const { target } = event;
  if (target === $("search")) return pressInSearch(event);
  if (document.querySelector("dialog[open]")) return;
  const key = shortcut(event);
  const after = key === "s" ? ["skip"] : state.choices.slice(0, -1)[[...CLASS_KEYS].indexOf(key)];
  if (/^Arrow(Up|Down)$/.test(event.key) && target.matches?.(".list :focus-visible")) move(target, event.key === "ArrowDown");
  else if (after) answer(target, after);
  else if (Object.hasOwn(ACTIONS, key)) ACTIONS[key]();
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", press);
$("show-help").addEventListener("click", showHelp);
