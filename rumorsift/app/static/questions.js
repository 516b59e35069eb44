// Asking, in the card, whether posts are about a claim. These answers are not labels.
import { send } from "./api.js";
import { show, showQuestion } from "./card.js";
import { showNext, undo } from "./changes.js";
import { $, counted } from "./dom.js";
import { postIn, select } from "./selection.js";
import { change, inTurn, state } from "./state.js";

export const CLAIM_KEYS = { y: true, n: false, s: null };
// The next post to label follows after a pause, so that a key meant for a question does not answer it.
const ENDED = "Those questions have ended. The next post to label is coming.";
const card = $("asking");
let answers = 0;

async function showNextQuestion(claim) {
  try {
    const reply = await send("claim/question", { claim: claim.id });
    answers = reply.answers;
    showQuestion(claim, reply.post, "Every post has an answer for this claim.");
    showProgress();
  } catch (error) {
    if (state.claim && error.refused) show(null, ENDED);
    throw error;
  }
}

export function showProgress() {
  const claim = state.claims.find(({ id }) => id === state.claim?.id);
  if (state.claim && !claim) return inTurn(() => state.claim && show(null, ENDED)); // somebody has deleted or merged it
  const hint = "A post that denies or discusses the claim is about it too.";
  $("claim-progress").textContent = answers && claim ? `${counted(answers, "answer")} so far. ${claim.count}` : hint;
  if (claim) $("asked-claim").textContent = claim.wording;
}

export function askAbout(claim) {
  state.awaitsQuestion = true;
  change(async () => {
    await showNextQuestion(claim).finally(() => (state.awaitsQuestion = false));
    $("reading").focus({ preventScroll: true });
    select(card);
    card.scrollIntoView({ block: "nearest" });
  });
}

// A key pressed before the next post is on screen must not answer it unseen.
export function answerQuestion(key) {
  const { claim } = state;
  const post = postIn(card);
  if (!post || state.waiting) return;
  change(async () => {
    try {
      await send("claim/answer", { claim: claim.id, post: post.id, wording: post.wording, is_about: CLAIM_KEYS[key] });
    } catch (error) {
      if (error.refused) await showNextQuestion(claim).catch(() => {});
      throw error;
    }
    await showNextQuestion(claim);
  });
}

export const stopQuestions = () => inTurn(showNext);

function click({ currentTarget: button, detail: clicks }) {
  if (clicks) button.blur(); // or Space, meant to scroll, would press it again
  if (button.value === "u") undo();
  else if (clicks < 2) answerQuestion(button.value);
}

for (const button of $("claim-keys").children) button.addEventListener("click", click);
$("stop-questions").addEventListener("click", stopQuestions);
// An undone answer is asked again. If the claim itself has gone, the undo has said so.
addEventListener("undone", () => state.claim && inTurn(() => showNextQuestion(state.claim).catch(() => {})));
