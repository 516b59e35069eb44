// The post to label, and giving and undoing answers.
import { send } from "./api.js";
import { addClass, showWhy, writeNote } from "./dialogs.js";
import { $, counted, draw, element, onChoice, say, showChoice } from "./dom.js";
import { CLASS_KEYS } from "./keys.js";
import { answerOf, showAnswers, showAnswersOf } from "./lists.js";
import { about, extras, readable, shortened } from "./posts.js";
import { change, inTurn, state } from "./state.js";

const OUT_OF_VIEW = "That key did nothing, as the post to label is out of view. Scroll up to it, or press Esc.";

export let current = null;

function show(post, otherwise = "No post is waiting: every one is answered, or open in another tab.") {
  current = post;
  $("post").replaceChildren(post ? readable(post) : otherwise);
  $("post-extras").replaceChildren(...(post ? extras(post) : []));
  $("reading").scrollTop = 0;
  $("post-about").replaceChildren(...(post ? about(post) : []));
  $("post-id").textContent = post ? post.id : "";
}

const showNext = async () => show((await send("next")).post);

export function keepAsking(keepsPost) {
  // With a pause between the two posts, so that a key meant for one does not label the other.
  if (!keepsPost) show(null, "That post is now open in another tab. The next one is coming.");
  else if (!current) inTurn(showNext);
}

function postIsInView() {
  const { top } = $("reading").getBoundingClientRect();
  const line = parseFloat(getComputedStyle($("post")).lineHeight);
  return top > -line / 2 && top + line < innerHeight;
}

// Do something to the post to label, unless the person cannot see it.
export function whileInView(work) {
  if (!postIsInView()) say("alert", OUT_OF_VIEW);
  else if (current) work(current);
}

async function answer(before, after, sought) {
  const hasCurrent = current && Object.hasOwn(before, current.id);
  try {
    const reply = await send("answer", { run: state.run, before, after, sought });
    showAnswers(reply.answers);
    if (hasCurrent) show(reply.post ?? (await send("next")).post);
  } catch (error) {
    if (error.refused && hasCurrent) await showNext();
    throw error;
  }
}

// A key pressed before the next post is on screen must not label it unseen.
export function answerCurrent(after) {
  if (current && !state.waiting) change(() => answer({ [current.id]: [] }, after, Boolean(current.sought)));
}

// Posts that a person chose are never random checks. `done` may return a line to show.
export function answerChosen(ids, after, done = () => {}) {
  change(() => answer(Object.fromEntries(ids.map((id) => [id, answerOf(id)])), after, true).then(done));
}

function answerRow({ target }) {
  if (!target.matches("[data-id] > button[value]")) return;
  const [id, after] = [target.parentNode.dataset.id, JSON.parse(target.value)];
  if (id === current?.id && !answerOf(id).length) answerCurrent(after);
  else answerChosen([id], after);
}

export function undo() {
  change(async () => {
    const { posts } = await send("undo");
    const [post] = posts;
    showAnswersOf(posts);
    if (posts.length > 1) return `Undone for ${counted(posts.length, "post")}.`;
    if (post.asked) show(post);
    if (post.asked && postIsInView()) return;
    return `Undone. This post is ${post.answer.length ? `back to ${post.answer.at(-1)}` : "unanswered again"}: ${shortened(post.text, 80)}`;
  });
}

export function showChoices(status) {
  const classes = status.classes.map(([name]) => name);
  state.choices = [...classes.map((name) => ["label", name]), ["skip"]];
  const keys = [...classes.map((name, place) => [CLASS_KEYS[place], name]), ["s", "skip"], ["u", "undo"]];
  draw("keys", keys, ([key, name], place) => {
    const onclick = ({ detail: clicks, currentTarget }) => {
      if (clicks) currentTarget.blur(); // or Space, meant to scroll, would press it again
      if (key === "u") undo();
      else if (!clicks) whileInView(() => answerCurrent(state.choices[place]));
      else if (clicks < 2) answerCurrent(state.choices[place]); // the second half of a double click would land on the next post
    };
    return element("button", { onclick, ariaKeyShortcuts: key ?? null }, key && element("kbd", {}, key), name);
  });
  $("question").hidden = !status.asks_positive;
  $("question").classList.toggle("unanswered", status.positive === null);
  draw("positives", classes, (name) => element("button", { value: name, onclick: () => choose("positive", name) }, name));
  showChoice("positives", status.positive);
  showChoice("aims", status.seeks_stories ? "stories" : "model");
}

const choose = (what, name) => change(() => send(`choose/${what}`, { name }));

onChoice("aims", (aim) => choose("aim", aim));
$("why").addEventListener("click", () => current && showWhy(current));
$("add-note").addEventListener("click", () => current && writeNote(current));
$("add-class").addEventListener("click", addClass);
$("columns").addEventListener("click", answerRow);
document.addEventListener("scroll", () => $("alert").textContent === OUT_OF_VIEW && postIsInView() && say("alert", ""));
