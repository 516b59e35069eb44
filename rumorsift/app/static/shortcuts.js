// What each key does.
import { whileInView } from "./asking.js";
import { addPosts } from "./adding.js";
import { answerCurrent, answerRow, undo } from "./changes.js";
import { giveToClaim } from "./claim_dialogs.js";
import { claimInHand } from "./claims.js";
import { showHelp, showWhy, writeNote } from "./dialogs.js";
import { $, say } from "./dom.js";
import { forget } from "./forgetting.js";
import { CLASS_KEYS, shortcut } from "./keys.js";
import { closeMenus } from "./menus.js";
import { answerQuestion, askAbout, CLAIM_KEYS, stopQuestions } from "./questions.js";
import { pressInSearch } from "./search.js";
import { postIn, select, selected } from "./selection.js";
import { state } from "./state.js";
import { storyIn } from "./stories.js";
import { answerTicked } from "./ticks.js";

const STOPS = "summary, .ticking input, li > input, li[data-post]:not(.story li)";

const ACTIONS = {
  u: undo,
  w: () => whileInView((box) => withPost(box, showWhy)),
  n: () => whileInView((box) => withPost(box, writeNote)),
  t: () => ($("stories").querySelector("summary") ?? $("orders").firstElementChild).focus(),
  h: () => {
    $("answers-fold").open = true;
    ($("history").querySelector("li") ?? $("reviews").firstElementChild).focus();
  },
  c: () => ($("claims").querySelector("summary") ?? $("new-claim")).focus(),
  a: () => whileInView(giveSelected),
  q: () => (claimInHand() ? askAbout(claimInHand()) : say("alert", "That key did nothing, as there is no claim to ask about.")),
  p: () => addPosts(),
  x: () => {
    $("export").open = true;
    $("downloads").firstElementChild.focus();
  },
  f: forget,
  "/": () => {
    $("search").focus();
    $("search").select();
  },
  "?": showHelp,
  escape: () => {
    if (closeMenus()) return;
    if (state.claim && selected() === $("asking")) stopQuestions();
    $("reading").focus({ preventScroll: true });
    select($("asking"));
    scrollTo(0, 0);
  },
};

// Go to the next or the last row of a list.
function move(from, isDown) {
  const stops = [...from.closest(".list").querySelectorAll(STOPS)].filter((stop) => stop.checkVisibility());
  const row = from.closest("li[data-post]");
  const position = isDown ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  stops.filter((stop) => !row?.contains(stop) && from.compareDocumentPosition(stop) & position).at(isDown ? 0 : -1)?.focus();
}

function withPost(box, work) {
  if (postIn(box)) work(postIn(box));
  else say("alert", "That key did nothing, as no single post is selected.");
}

function giveSelected(box) {
  if (box.matches(".story")) giveToClaim({ story: storyIn(box) });
  else withPost(box, (post) => giveToClaim({ post }));
}

function answer(box, after) {
  if (box.matches(".story")) answerTicked(box, after);
  else if (box.matches("li")) answerRow(box.dataset.post, after);
  else {
    if (document.activeElement.closest(".list")) document.activeElement.blur(); // the person has left that list
    withPost(box, () => answerCurrent(after));
  }
}

function press(event) {
  const { target } = event;
  if (target === $("search")) return pressInSearch(event);
  if (document.querySelector("dialog[open]")) return;
  const key = shortcut(event);
  if (state.awaitsQuestion && Object.hasOwn(CLAIM_KEYS, key)) return; // it is meant for a question that is not there yet
  const after = key === "s" ? ["skip"] : state.choices.slice(0, -1)[[...CLASS_KEYS].indexOf(key)];
  const isInList = target.matches?.(".list :focus-visible, .list :focus:is(li, summary, input)");
  if (/^Arrow(Up|Down)$/.test(event.key) && isInList) move(target, event.key === "ArrowDown");
  else if (state.claim && selected() === $("asking") && Object.hasOwn(CLAIM_KEYS, key)) whileInView(() => answerQuestion(key));
  else if (after) whileInView((box) => answer(box, after));
  else if (Object.hasOwn(ACTIONS, key)) ACTIONS[key]();
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", press);
$("show-help").addEventListener("click", showHelp);
