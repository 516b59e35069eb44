// Answers to look at again: the history, those that the model doubts, and those that people disagree on.
import { get, send } from "./api.js";
import { $, element, onChoice, percent, say, showChoice } from "./dom.js";
import { answerOf, offer, row, showAnswersOf } from "./lists.js";
import { change, fail, PAGE_SIZE } from "./state.js";

const ABOUT = {
  history: "",
  doubts: "Your labels that fit the others least. Confirm or change each: the model is often the one that is wrong.",
  disputes: "None of these is learnt until someone settles it, by choosing its label here.",
};
const asked = { list: "history", count: PAGE_SIZE };

function doubt(post) {
  const [name, probability] = post.doubt;
  const onclick = ({ target }) =>
    change(async () => {
      await send("confirm", { id: post.id, text: answerOf(post.id).at(-1) });
      target.textContent = "Confirmed";
    });
  const words = [`Without this label, the model guesses ${percent(probability)} `, element("bdi", {}, name), ". "];
  return element("p", { className: "quiet" }, ...words, element("button", { className: "small", onclick }, "Confirm mine"));
}

// Return a function that shows the list as it is now. The doubts cost the model some work, so they come only if asked for.
export async function fetchReview(isAsked = false) {
  const { list, count } = asked;
  if (list === "doubts" && !isAsked) return () => {};
  const found = await get(list, { count });
  return (isHeld) => {
    if (list !== asked.list || count !== asked.count) return;
    say("review-about", list === "history" || found.count ? ABOUT[list] : "There are none.");
    showAnswersOf(found.posts);
    offer("history", found.posts, (post) => row(post, post.doubt && doubt(post)), isHeld);
    $("older").hidden = found.count <= count;
  };
}

export function showReviewChoices({ disputed, team }) {
  Object.assign($("reviews").lastElementChild, { hidden: !(team || disputed || asked.list === "disputes"), textContent: `Disagreements (${disputed})` });
}

async function ask(changes) {
  if (changes.list) {
    offer("history", [], row, false);
    say("review-about", changes.list === "doubts" ? "Asking the model…" : "");
    $("older").hidden = true;
  }
  Object.assign(asked, changes);
  showChoice("reviews", asked.list);
  await fetchReview(true).then((show) => show(false), (error) => (error.refused ? say("review-about", error.message) : fail(error)));
}

showChoice("reviews", asked.list);
onChoice("reviews", (list) => ask({ list, count: PAGE_SIZE }));
$("older").addEventListener("click", () => ask({ count: 3 * asked.count }));
