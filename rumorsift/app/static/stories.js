// The stories, and labelling their ticked posts together.
import { get } from "./api.js";
import { answerChosen } from "./asking.js";
import { $, counted, element, joined, onChoice, showChoice } from "./dom.js";
import { answerOf, choiceButtons, offer, row, showAnswersOf } from "./lists.js";
import { checked } from "./posts.js";
import { fail, PAGE_SIZE, state } from "./state.js";

const SVG = "http://www.w3.org/2000/svg";
const asked = { order: "likelihood", count: PAGE_SIZE };

function timeline(counts) {
  const [picture, bars] = ["svg", "path"].map((tag) => document.createElementNS(SVG, tag));
  const bar = (count, place) => (count ? `M${5 * place} 20h4v${-1.5 - (18.5 * count) / Math.max(...counts)}h-4z` : "");
  bars.setAttribute("d", counts.map(bar).join(""));
  const attributes = { viewBox: `0 0 ${5 * counts.length} 20`, preserveAspectRatio: "none", role: "img", "aria-label": "Its posts over time" };
  for (const [name, value] of Object.entries(attributes)) picture.setAttribute(name, value);
  picture.append(bars);
  return picture;
}

// A verdict beside a headline would seem to be about the headline.
function related({ text, is_headline, checks }) {
  if (is_headline) return `Related fact-check, headlined: ${text}`;
  const verdicts = checks.map((check) => check.verdict).filter(Boolean).join("; earlier, ");
  return `Related fact-check${verdicts && ` (${verdicts})`}: ${text}`;
}

function summary({ title, words, share, timeline: counts, rising, claim }) {
  const likely = words.share && element("b", { className: share >= 0.5 ? "high" : "", title: words.likelihood }, words.share);
  const flag = rising && element("span", { className: "rising" }, "New, and growing fast. ");
  return element(
    "summary",
    {},
    element("span", { className: "title", dir: "auto" }, title),
    element("span", { className: "quiet" }, flag, `${words.spread} ${rising || asked.order === "growth" ? words.growth : words.start}`),
    claim && element("span", { className: "checked" }, related(claim)),
    element("span", { className: "figures" }, likely, counts.length && timeline(counts)),
  );
}

const boxes = (story) => [...story.querySelectorAll("li > input")];
const ticked = (story) => boxes(story).filter((box) => box.checked).map((box) => box.value);

function showTicks(story) {
  const count = ticked(story).length;
  story.querySelector(".ticking input").checked = count > 0;
  story.querySelector(".ticking span").textContent = count ? `${count} ticked:` : "Tick the unlabelled posts";
  for (const button of story.querySelectorAll(".ticking button")) button.disabled = !count;
}

// Return whether there were any ticked posts to label.
export function answerTicked(story, after) {
  const ids = story ? ticked(story) : [];
  const done = () => {
    for (const box of boxes(story)) box.checked &&= !ids.includes(box.value);
    if (story.querySelector(".ticking button:focus")) story.querySelector(".ticking input").focus(); // before it is disabled
    showTicks(story);
    return `${counted(ids.length, "post")}: ${after.at(-1)}. Press u to undo.`;
  };
  if (ids.length) answerChosen(ids, after, done);
  return ids.length > 0;
}

function ticking(story) {
  const onchange = ({ target }) => {
    for (const box of boxes(story)) box.checked = target.checked && !answerOf(box.value).length;
  };
  const all = element("label", {}, element("input", { type: "checkbox", onchange }), element("span"));
  const onclick = ({ target }) => answerTicked(story, JSON.parse(target.value));
  return element("div", { className: "ticking buttons" }, all, ...choiceButtons({ onclick }));
}

// Rows that are there already stay, with their ticks.
async function showPosts(story, id, count) {
  const [found, shown] = [await get("story", { id, count }), new Set(boxes(story).map((box) => box.value))];
  const tickable = (post) => {
    const made = row(post);
    made.prepend(element("input", { type: "checkbox", value: post.id, ariaLabel: `Tick: ${post.text.slice(0, 80)}` }));
    return made;
  };
  story.querySelector("ol").append(...found.posts.filter((post) => !shown.has(post.id)).map(tickable));
  const onclick = () => showPosts(story, id, 3 * count).catch(fail);
  Object.assign(story.querySelector(":scope > button"), { hidden: found.count <= boxes(story).length, onclick });
  showAnswersOf(found.posts);
}

function storyRow(own) {
  const story = element("details", { className: "story", onchange: () => showTicks(story) }, summary(own));
  story.addEventListener("toggle", () => {
    while (story.children.length > 1) story.lastChild.remove();
    if (!story.open) return;
    const authors = own.authors.length ? [" Posted most often by ", ...joined(own.authors.map((name) => element("bdi", {}, name)), ", "), "."] : [];
    const facts = element("p", { className: "quiet" }, `Story ${own.id}. ${own.words.likelihood} ${own.words.start} ${own.words.growth}`, ...authors);
    const claim = own.claim && checked(own.claim, `${own.repeats} of its posts may repeat or deny a checked claim: `);
    story.append(...[facts, claim, ticking(story), element("ol"), element("button", { hidden: true }, "Show more posts")].filter(Boolean));
    showTicks(story);
    showPosts(story, own.id, PAGE_SIZE).catch(fail);
  });
  return element("li", {}, story);
}

// Return a function that shows the stories as they are now, unless another list has been asked for since.
export async function fetchStories() {
  const query = JSON.stringify(asked);
  const { count, stories, has_growth, news } = await get("stories", asked);
  return (isHeld) => {
    if (query !== JSON.stringify(asked)) return;
    const needed = state.status.positive === null ? "you say which class is misinformation" : "two classes have a label";
    const isRanked = stories.some((story) => story.words.share);
    const hint = asked.order === "likelihood" && !isRanked && `The model ranks them once ${needed}.`;
    $("stories-about").textContent = $("stories-about").title = [count && `${counted(count, "story", "stories")}.`, news || hint].filter(Boolean).join(" ");
    $("orders").lastElementChild.disabled = !has_growth;
    offer("stories", stories.map((story) => ({ ...story, order: asked.order })), storyRow, isHeld);
    $("more-stories").hidden = count <= asked.count;
    const isRising = stories.some((story) => story.rising);
    $("update-stories").textContent = isRising && !$("stories").querySelector(".rising") ? "A new story is growing" : "Update";
    document.title = `${isRising ? "● " : ""}${state.status.title} · rumorsift`;
  };
}

export const hasOpenStory = () => Boolean($("stories").querySelector("[open]"));

function ask(changes) {
  Object.assign(asked, changes);
  showChoice("orders", asked.order);
  fetchStories().then((show) => show(false)).catch(fail);
}

showChoice("orders", asked.order);
onChoice("orders", (order) => ask({ order, count: PAGE_SIZE }));
$("more-stories").addEventListener("click", () => ask({ count: 3 * asked.count }));
