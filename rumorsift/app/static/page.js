// Keeping the page up to date, and the downloads.
import { get, request, send } from "./api.js";
import { keepAsking, showChoices } from "./asking.js";
import { current, freshenCard } from "./card.js";
import { $, element, say } from "./dom.js";
import { fetchReview, showReviewChoices } from "./review.js";
import "./shortcuts.js";
import { freshen, learn, showAnswers, shownIds } from "./standings.js";
import { fail, soon, state } from "./state.js";
import { showStatus } from "./status.js";
import { holdStill } from "./steady.js";
import { fetchStories } from "./stories.js";

const UNSORTED = "That file is in the table's order, as no class is named as misinformation. Choose one to have the likeliest first.";

let showStories = null; // as they were last fetched
let shownChoices = null; // a class that this tab has added or removed shows even in a list that is held

// The stories wait for a refit, so an answer gives no reason to ask for them again.
async function refresh(withStories = !showStories) {
  const before = state.changes;
  const [status, showReview, showNewStories, standings, showing] = await Promise.all([
    get("status"),
    fetchReview(),
    withStories && fetchStories(),
    send("answers", { ids: shownIds() }),
    current ? send("showing", { post: current.id }) : { keeps: true },
  ]);
  if ((state.run ??= status.run) !== status.run) return location.reload();
  const isHeld = holdStill(state.afterChange);
  state.status = status;
  showStatus(status);
  showChoices(status);
  showReviewChoices(status);
  if (state.cutOff) say("alert", "");
  state.cutOff = false;
  showStories = showNewStories || showStories;
  showStories(isHeld("stories"));
  if (state.waiting || state.changes !== before) return; // the rest is already out of date

  const hasOwnClasses = state.afterChange && JSON.stringify(state.choices) !== shownChoices;
  shownChoices = JSON.stringify(state.choices);
  learn(standings);
  for (const list of ["found", "similar", "stories", "history"]) if (hasOwnClasses || !isHeld(list)) freshen($(list));
  showAnswers();
  freshenCard();
  showReview(isHeld("history"));
  state.afterChange = false;
  keepAsking(showing.keeps);
}

async function download({ target }) {
  if (target.ariaDisabled) return; // not disabled outright, which would take the keyboard's focus away
  const name = target.textContent;
  Object.assign(target, { ariaDisabled: "true", textContent: "Wait…" });
  try {
    const href = URL.createObjectURL(await (await request(target.value)).blob());
    element("a", { href, download: target.value }).click();
    say("alert", state.status.positive === null && target.value.startsWith("scores") ? UNSORTED : "");
  } catch (error) {
    fail(error);
  }
  Object.assign(target, { ariaDisabled: null, textContent: name });
}

const refreshSoon = soon(refresh);

addEventListener("changed", refreshSoon);
document.addEventListener("visibilitychange", refreshSoon);
for (const button of $("downloads").children) button.addEventListener("click", download);

await refresh().catch(fail);
setInterval(() => refresh(true).catch(fail), 2000);
