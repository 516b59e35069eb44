// The stories.
import { get } from "./api.js";
import { timeline } from "./charts.js";
import { giveToClaim, newClaim } from "./claim_dialogs.js";
import { $, counted, element, fill, heldHeight, joined, onChoice, showChoice } from "./dom.js";
import { extend, offer, row } from "./lists.js";
import { tellOfRises } from "./notifications.js";
import { checked } from "./posts.js";
import { select, ticksOf } from "./selection.js";
import { freshen, learnFrom } from "./standings.js";
import { fail, PAGE_SIZE, state } from "./state.js";
import { showTicks, tickBox, tickingBar } from "./ticks.js";

const asked = { order: "likelihood", count: PAGE_SIZE, with_covered: false };
const latestFigures = new WeakMap(); // by story

// A verdict beside a headline would seem to be about the headline.
function related({ text, is_headline, checks }) {
  if (is_headline) return `Related fact-check, headlined: ${text}`;
  const verdicts = checks.map((check) => check.verdict).filter(Boolean).join("; earlier, ");
  return `Related fact-check${verdicts && ` (${verdicts})`}: ${text}`;
}

function figures({ words, share, timeline: counts }) {
  const likely = words.share && element("b", { className: share >= 0.5 ? "high" : "", title: words.likelihood }, words.share);
  return element("span", {}, likely, counts.length && timeline(counts));
}

function flag({ rising, is_new }) {
  if (rising) return element("span", { className: "rising" }, "New, and growing fast. ");
  return is_new && element("b", {}, "New. ");
}

function spread(story) {
  const { words, rising } = story;
  return element("span", {}, flag(story), `${words.spread} ${rising || asked.order === "growth" ? words.growth : words.start}`);
}

function facts({ id, words, authors }) {
  const names = joined(authors.map((name) => element("bdi", {}, name)), ", ");
  const by = names.length ? [" Posted most often by ", ...names, "."] : [];
  return element("span", {}, `Story ${id}. ${words.likelihood} ${words.start} ${words.growth}`, ...by);
}

// While the story is held, its boxes keep their heights, so that new figures move none of its rows.
function showFigures(story, latest, isHeld) {
  latestFigures.set(story, latest);
  const boxes = story.querySelectorAll("summary, .facts");
  for (const box of boxes) box.style.height = heldHeight(box, isHeld);
  for (const [part, make] of Object.entries({ figures, spread, facts })) {
    const box = story.querySelector(`.${part}`);
    if (box) fill(box, [latest], make);
  }
}

async function showPosts(story, id, count) {
  const list = story.querySelector("ol");
  const found = await get("story", { id, count });
  if (!list.isConnected) return; // the story has been closed
  learnFrom(found.posts);
  extend(list, found.posts, (post) => {
    const made = row(post);
    made.prepend(tickBox(story, post));
    return made;
  });
  const onclick = () => showPosts(story, id, 3 * count).catch(fail);
  Object.assign(story.querySelector(":scope > button"), { hidden: found.count <= list.children.length, onclick });
  showTicks(story);
}

function actions(story) {
  const make = element("button", { className: "small", onclick: () => newClaim({ story }) }, "Make a claim of this");
  const give = element("button", { className: "plain", onclick: () => giveToClaim({ story }) }, "Attach to a claim, or detach");
  return element("div", { className: "buttons actions" }, make, state.claims.length && give);
}

export function storyIn(box) {
  return { id: Number(box.dataset.story), title: box.querySelector(".title").textContent };
}

function toggle(story, listed) {
  while (story.children.length > 1) story.lastChild.remove();
  ticksOf(story).clear();
  story.firstChild.style.height = "";
  if (!story.open) return select(story.querySelector(":focus-visible") ? story : $("asking"));
  const claim = listed.claim && checked(listed.claim, `${listed.repeats} of its posts may repeat or deny a checked claim: `);
  const more = element("button", { hidden: true }, "Show more posts");
  story.append(...[element("p", { className: "quiet facts" }), claim, actions(listed), tickingBar(story, listed.id), element("ol"), more].filter(Boolean));
  freshen(story);
  showTicks(story);
  showFigures(story, latestFigures.get(story), false);
  showPosts(story, listed.id, PAGE_SIZE).catch(fail);
}

function storyRow(listed) {
  const summary = element(
    "summary",
    {},
    element("span", { className: "title", dir: "auto" }, listed.title),
    element("span", { className: "quiet spread" }),
    listed.claim && element("span", { className: "checked" }, related(listed.claim)),
    element("span", { className: "figures" }),
  );
  const story = element("details", { className: "story", ontoggle: () => toggle(story, listed) }, summary);
  story.dataset.story = listed.id;
  showFigures(story, listed, false);
  return element("li", {}, story);
}

const openStories = () => [...$("stories").querySelectorAll("[open]")];

// An open story is asked for by itself, since its new share may take it off the list.
async function fetchFigures(story) {
  const id = Number(story.dataset.story);
  const found = await get("summary", { id });
  return (isHeld) => found && story.open && showFigures(story, { ...found, id }, isHeld);
}

// Return a function that shows the stories as they are now, unless another list has been asked for since.
export async function fetchStories() {
  const query = JSON.stringify(asked);
  const [{ count, stories, covered, has_growth, news }, ...showOpen] = await Promise.all([get("stories", asked), ...openStories().map(fetchFigures)]);
  const items = stories.map((story) => ({ ...story, order: asked.order }));
  // `reason` is "order" or "more" if the person has just asked for that.
  return (isHeld, reason = null) => {
    if (query !== JSON.stringify(asked)) return;
    const needed = state.status.positive === null ? "you say which class is misinformation" : "two classes have a label";
    const isRanked = stories.some((story) => story.words.share);
    const total = counted(count, "story", "stories") + (covered && !asked.with_covered ? " that no claim covers." : ".");
    const hint = asked.order === "likelihood" && !isRanked && `The model ranks them once ${needed}.`;
    $("stories-about").textContent = $("stories-about").title = [count && total, news || hint].filter(Boolean).join(" ");
    $("orders").lastElementChild.disabled = !has_growth;
    if (reason === "more") extend($("stories"), items, storyRow);
    offer("stories", items, storyRow, reason !== "order" && (isHeld || openStories().length > 0));
    for (const show of showOpen) show(isHeld);
    $("more-stories").hidden = count <= asked.count;
    $("covered").hidden = !covered;
    $("covered").textContent = `${asked.with_covered ? "Hide" : "Show"} ${counted(covered, "story", "stories")} that claims cover`;
    tellOfRises("story", stories.filter((story) => story.rising).map((story) => [story.id, story.title]));
    const isRising = stories.some((story) => story.rising);
    $("update-stories").textContent = isRising && !$("stories").querySelector(".rising") ? "A new story is growing" : "Update";
    const hasNews = isRising || state.claims.some((claim) => claim.rising && !claim.done);
    document.title = `${hasNews ? "● " : ""}${state.status.title} · rumorsift`;
  };
}

function ask(changes, reason) {
  Object.assign(asked, changes);
  showChoice("orders", asked.order);
  fetchStories().then((show) => show(true, reason)).catch(fail);
}

showChoice("orders", asked.order);
onChoice("orders", (order) => ask({ order, count: PAGE_SIZE }, "order"));
$("covered").addEventListener("click", () => ask({ with_covered: !asked.with_covered }, "order"));
$("more-stories").addEventListener("click", () => ask({ count: 3 * asked.count }, "more"));
