// The search. Posts with the words come at once, and those of the same meaning follow below them.
import { get } from "./api.js";
import { $, counted, say } from "./dom.js";
import { offer, row, showAnswersOf } from "./lists.js";
import { allSent, PAGE_SIZE, soon } from "./state.js";

const SIMILAR = 15;
let count = PAGE_SIZE;
let searches = 0;

function list(id, posts) {
  showAnswersOf(posts);
  offer(id, posts, (post) => row(post), false);
}

async function search() {
  const [words, number] = [$("search").value.trim(), ++searches];
  const isLatest = () => number === searches && words === $("search").value.trim();
  await allSent();
  const found = words ? await get("search", { words, count }) : { count: 0, posts: [] };
  if (!isLatest()) return;
  const isPart = found.count > found.posts.length;
  say("found-count", words && `${counted(found.count, "post has", "posts have")} these words${isPart ? `; the first ${found.posts.length} are shown` : ""}.`);
  list("found", found.posts);
  $("more").hidden = !isPart;
  say("similar-count", "");
  list("similar", []);
  if (words) setTimeout(() => isLatest() && searchMeaning(words, isLatest), 350); // not for each half of a word
}

async function searchMeaning(words, isLatest) {
  const { posts, message } = await get("meaning", { words, count: SIMILAR }).catch((error) => ({ posts: [], message: error.message }));
  if (!isLatest()) return;
  say("similar-count", message ?? (posts.length ? "These are near in meaning:" : ""));
  list("similar", posts);
}

const searchSoon = soon(search);

export function pressInSearch(event) {
  if (event.isComposing) return;
  if (event.key === "Enter") searchSoon();
  if (event.key === "ArrowDown") $("searching").querySelector("li button")?.focus();
  if (event.key === "Escape") {
    event.preventDefault(); // the browser would empty the box
    event.target.blur();
  }
}

$("search").addEventListener("input", () => {
  count = PAGE_SIZE;
  searchSoon();
});
$("more").addEventListener("click", () => {
  count *= 3;
  searchSoon();
});
