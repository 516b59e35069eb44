// The search. Posts with the words come at once, and those of the same meaning follow below them.
import { get } from "./api.js";
import { newClaim } from "./claim_dialogs.js";
import { $, counted, say } from "./dom.js";
import { extend, redraw, row } from "./lists.js";
import { learnFrom } from "./standings.js";
import { allSent, fail, PAGE_SIZE, soon } from "./state.js";

const SIMILAR = 15;
let searches = 0;

function list(id, posts, put = redraw) {
  learnFrom(posts);
  put($(id), posts, (post) => row(post));
}

function showCount(words, found) {
  const shown = $("found").children.length;
  const part = found.count > shown ? `; ${shown} are shown` : "";
  say("found-count", words && `${counted(found.count, "post has", "posts have")} these words${part}.`);
  $("more").hidden = !part;
  $("search-about").hidden = !words;
  $("claim-from-search").onclick = () => newClaim({ words, count: found.count });
}

async function search() {
  const words = $("search").value.trim();
  const number = ++searches;
  const isLatest = () => number === searches && words === $("search").value.trim();
  await allSent();
  const found = words ? await get("search", { words, count: PAGE_SIZE }) : { count: 0, posts: [] };
  if (!isLatest()) return;
  list("found", found.posts);
  showCount(words, found);
  $("more").onclick = () => showMore(words, isLatest).catch(fail);
  say("similar-count", "");
  list("similar", []);
  if (words) setTimeout(() => isLatest() && searchMeaning(words, isLatest), 350); // not for each half of a word
}

async function showMore(words, isLatest) {
  await allSent();
  const found = await get("search", { words, count: 3 * $("found").children.length });
  if (!isLatest()) return;
  list("found", found.posts, extend);
  showCount(words, found);
}

async function searchMeaning(words, isLatest) {
  const { posts, message } = await get("meaning", { words, count: SIMILAR }).catch((error) => ({ posts: [], message: error.message }));
  if (!isLatest()) return;
  say("similar-count", message ?? (posts.length ? "These are near in meaning:" : ""));
  list("similar", posts);
}

const searchSoon = soon(search);

export function searchFor(words) {
  $("search").value = words;
  searchSoon();
}

export function pressInSearch(event) {
  if (event.isComposing) return;
  if (event.key === "Enter") searchSoon();
  if (event.key === "ArrowDown") {
    event.preventDefault(); // the page would scroll
    $("searching").querySelector("li")?.focus();
  }
  if (event.key === "Escape") {
    event.preventDefault(); // the browser would empty the box
    event.target.blur();
  }
}

$("search").addEventListener("input", searchSoon);
addEventListener("searchdone", () => searchFor(""));
