// What the person does, and keeping the page up to date.
import { get, request, send } from "./api.js";
import { $, complain, draw, element, say } from "./dom.js";
import { CLASS_KEYS, shortcut } from "./keys.js";
import { answerOf, lead, listedIds, offer, readable, row, setChoices, showAnswers } from "./lists.js";
import { showStatus } from "./status.js";
import { holdStill } from "./steady.js";

const PAGE_SIZE = 30;
const OUT_OF_VIEW = "That key did nothing, as the post to label is out of view. Scroll up to it first.";

let run = null; // which table the server had when this tab opened
let classes = [];
let current = null; // the post to label
let queue = Promise.resolve(); // changes reach the ledger one at a time
let waiting = 0; // how many are on their way
let changes = 0; // how many have ended
let afterChange = false; // whether one has ended since the lists were last offered
let cutOff = false;
let historyCount = PAGE_SIZE;
let historyAsked = false;
let foundCount = PAGE_SIZE;

function show(post, otherwise = "No post is waiting: every one is answered, or open in another tab.") {
  current = post;
  $("post").replaceChildren(post ? readable(post) : otherwise);
  $("post").scrollTop = 0;
  $("post-id").textContent = post ? post.id : "";
  $("post-about").replaceChildren(...about(post?.about ?? {}));
}

function about({ author, time, shares, url }) {
  const parts = [author && element("bdi", {}, author), time, shares && `${shares} shares`];
  // Only a web address becomes a link: any other kind could run as a script.
  if (/^https?:\/\//i.test(url)) parts.unshift(element("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, "Open"));
  return parts.filter(Boolean).flatMap((part) => [" · ", part]).slice(1);
}

const showNext = async () => show((await send("next")).post);

function postIsInView() {
  const { top } = $("post").getBoundingClientRect();
  const line = parseFloat(getComputedStyle($("post")).lineHeight);
  return top > -line / 2 && top + line < innerHeight;
}

function fail(error) {
  cutOff ||= error.cutOff;
  complain(error);
}

function inTurn(work) {
  waiting++;
  queue = queue.then(work).catch(fail).then(() => {
    waiting--;
    changes++;
  });
}

// The work may return a line to show.
function change(work) {
  inTurn(async () => {
    try {
      say("alert", (await work()) ?? "");
    } finally {
      afterChange = true;
      refreshSoon();
    }
  });
}

async function answer(id, before, after, isCurrent) {
  try {
    const reply = await send("answer", { run, id, before, after, sought: !isCurrent || Boolean(current.sought) });
    showAnswers([[id, after]]);
    if (isCurrent) show(reply.post ?? (await send("next")).post);
  } catch (error) {
    if (error.refused && isCurrent) await showNext();
    throw error;
  }
}

// A key pressed before the next post is on screen must not label it unseen.
function answerCurrent(after) {
  if (current && !waiting) change(() => answer(current.id, [], after, true));
}

function answerRow({ target }) {
  const id = target.matches("[data-id] > button") && target.parentNode.dataset.id;
  if (id) change(() => answer(id, answerOf(id), JSON.parse(target.value), id === current?.id));
}

function undo() {
  change(async () => {
    const { post } = await send("undo");
    showAnswers([[post.id, post.answer]]);
    if (!post.answer.length) show(post);
    if (post.answer.length || !postIsInView()) {
      const start = post.text.length > 80 ? `${post.text.slice(0, 80)}…` : post.text;
      return `Undone. This post is ${post.answer.length ? `back to ${post.answer.at(-1)}` : "unanswered again"}: ${start}`;
    }
  });
}

function showClasses(status) {
  classes = status.classes.map(([name]) => name);
  const choices = [...classes.map((name) => ["label", name]), ["skip"]];
  setChoices(choices);
  const keys = [...classes.map((name, place) => [CLASS_KEYS[place], name]), ["s", "skip"], ["u", "undo"]];
  draw("keys", keys, ([key, name], place) => {
    const onclick = ({ detail: clicks, currentTarget }) => {
      if (clicks) currentTarget.blur(); // or Space, meant to scroll, would press it again
      if (key === "u") undo();
      else if (!clicks && !postIsInView()) say("alert", OUT_OF_VIEW);
      else if (clicks < 2) answerCurrent(choices[place]); // the second half of a double click would land on the next post
    };
    return element("button", { onclick, ariaKeyShortcuts: key ?? null }, ...(key ? [element("kbd", {}, key)] : []), name);
  });
  $("question").hidden = !status.asks_positive;
  $("question").classList.toggle("unanswered", status.positive === null);
  draw("positives", classes, (name) => element("button", { onclick: () => change(() => send("positive", { name }).then(() => {})) }, name));
  for (const button of $("positives").children) button.ariaPressed = String(button.textContent === status.positive);
}

async function refresh() {
  const [before, count] = [changes, historyCount];
  const [status, history, showing] = await Promise.all([
    get("status"),
    get("history", { count }),
    send("showing", { post: current?.id ?? null, listed: listedIds() }),
  ]);
  if ((run ??= status.run) !== status.run) return location.reload();
  const isHeld = holdStill(afterChange);
  showStatus(status);
  showClasses(status);
  if (cutOff) say("alert", "");
  cutOff = false;
  if (waiting || changes !== before || count !== historyCount) return; // the rest is already out of date

  showAnswers(showing.answers);
  offer("leads", status.leads, lead, isHeld("leads"));
  offer("history", history.posts, row, isHeld("history") && !historyAsked);
  $("older").hidden = history.count <= count;
  afterChange = historyAsked = false;
  // With a pause between the two posts, so that a key meant for one does not label the other.
  if (!showing.keeps) show(null, "That post is now open in another tab. The next one is coming.");
  else if (!current) inTurn(showNext);
}

function soon(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => work().catch(fail), 150);
  };
}

async function search() {
  const [words, count] = [$("search").value.trim(), foundCount];
  await queue;
  const found = words ? await get("search", { words, count }) : { count: 0, posts: [] };
  if (words !== $("search").value.trim()) return;
  const isPart = found.count > found.posts.length;
  say("found-count", words && `${found.count} ${found.count === 1 ? "post matches" : "posts match"}${isPart ? `; the first ${found.posts.length} are shown` : ""}.`);
  offer("found", found.posts, row, false);
  $("more").hidden = !isPart;
}

const [refreshSoon, searchSoon] = [soon(refresh), soon(search)];

async function download({ target }) {
  const name = target.textContent;
  Object.assign(target, { disabled: true, textContent: "Scoring…" });
  try {
    const href = URL.createObjectURL(await (await request(target.value)).blob());
    element("a", { href, download: target.value }).click();
    say("alert", "");
  } catch (error) {
    fail(error);
  }
  Object.assign(target, { disabled: false, textContent: name });
}

function pressInSearch(event) {
  if (event.isComposing) return;
  if (event.key === "Enter") searchSoon();
  if (event.key === "Escape") {
    event.preventDefault(); // the browser would empty the box
    event.target.blur();
  }
}

function press(event) {
  if (event.target === $("search")) return pressInSearch(event);
  const key = shortcut(event);
  const name = classes[[...CLASS_KEYS].indexOf(key)];
  if (key === "/") {
    $("search").focus();
    $("search").select();
  } else if (key === "u") undo();
  else if (key !== "s" && name === undefined) return;
  else if (!postIsInView()) say("alert", OUT_OF_VIEW);
  else {
    if (event.target.closest?.(".list")) event.target.blur(); // the person has left that list
    answerCurrent(key === "s" ? ["skip"] : ["label", name]);
  }
  event.preventDefault();
}

document.addEventListener("keydown", press);
document.addEventListener("visibilitychange", refreshSoon);
document.addEventListener("scroll", () => $("alert").textContent === OUT_OF_VIEW && postIsInView() && say("alert", ""));
$("columns").addEventListener("click", answerRow);
for (const button of $("downloads").children) button.addEventListener("click", download);
$("search").addEventListener("input", () => {
  foundCount = PAGE_SIZE;
  searchSoon();
});
$("more").addEventListener("click", () => {
  foundCount *= 3;
  searchSoon();
});
$("older").addEventListener("click", () => {
  historyCount *= 3;
  historyAsked = true;
  refreshSoon();
});

await refresh().catch(fail);
setInterval(() => refresh().catch(fail), 2000);
