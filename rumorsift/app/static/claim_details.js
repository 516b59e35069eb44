// An open claim: its figures, what can be done with it, and its posts.
import { get, send } from "./api.js";
import { chart } from "./charts.js";
import { changeClaim, editClaim, mergeClaim } from "./claim_dialogs.js";
import { element, fill, heldHeight, joined, link } from "./dom.js";
import { extend, redraw, row } from "./lists.js";
import { askAbout } from "./questions.js";
import { learnFrom } from "./standings.js";
import { change, fail, state } from "./state.js";

const FIRST_POSTS = 10;
const ACTIONS = { add: "Made", edit: "Changed", attach: "Posts attached", detach: "Posts detached", merge: "Merged" };
const opened = new WeakMap(); // by its box: the claim as last fetched, how many posts are wanted, and which version they are of

function history(changes) {
  const lines = changes.map(([action, who, when]) => {
    const time = new Date(when).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
    return `${ACTIONS[action]}${who === "page" ? "" : ` by ${who}`} on ${time}.`;
  });
  return [...new Set([lines[0], lines.at(-1)])].join(" ");
}

function facts(claim) {
  const { words } = claim;
  const names = joined((claim.spreaders ?? []).map((name) => element("bdi", {}, name)), ", ");
  const line = (className, ...parts) => parts.some(Boolean) && element("p", { className, dir: "auto" }, ...parts);
  return element(
    "div",
    {},
    line("", words && `${words.others} ${words.missing}`.trim()),
    claim.chart && chart(claim.chart),
    line("quiet", words && `${words.peak} ${words.growth}`.trim()),
    names.length && line("quiet", "People have confirmed that these accounts spread it: ", ...names, "."),
    line("", ...joined([claim.verdict && element("b", {}, claim.verdict), claim.checked_by, link(claim.url, "Read the fact-check")])),
    line("note", claim.notes),
    line("quiet", claim.other_wordings.length && `Also worded as: ${claim.other_wordings.join(" · ")}`),
    line("quiet", `Claim ${claim.id}. ${history(claim.changes)}`),
  );
}

// A quick click comes before the claim has been fetched, and so waits for it.
async function actOnClaim(box, work) {
  const view = opened.get(box);
  await view.firstShown;
  if (view.claim) work(view.claim);
}

function buttons(box) {
  const button = (name, className, work) => element("button", { className, onclick: () => actOnClaim(box, work) }, name);
  const save = (words, path, body) => change(() => changeClaim(path, body).then(() => `${words} Press u to undo.`));
  const finish = ({ id, done }) => save(done ? "It is back in the queue." : "It is done.", "edit", { claim: id, fields: { done: !done }, before: { done } });
  return element(
    "div",
    { className: "buttons" },
    button("Answer questions", "small main", askAbout),
    button("Edit, or give a verdict", "small", editClaim),
    button(box.closest("#done") ? "Reopen" : "Done", "small", finish),
    button("Merge", "plain merge", mergeClaim),
    button("Delete", "plain", ({ id }) => save("The claim is deleted.", "delete", { claim: id })),
  );
}

function postRow(claim, post) {
  const made = row(post);
  const answer = (name, isAbout) => {
    const button = element("button", { className: "small about", ariaPressed: String(isAbout && post.is_confirmed) }, name);
    button.onclick = () =>
      change(async () => {
        await send("claim/answer", { claim, post: post.id, wording: post.wording, is_about: isAbout }); // the row stays, as its list is in use
        for (const other of made.querySelectorAll("button.about")) other.ariaPressed = String(other === button);
      });
    return button;
  };
  made.querySelector(".choices").after(answer("About it", true), answer("Not about it", false));
  return made;
}

function showPosts(box, id, found, put) {
  const list = box.querySelector("ol");
  learnFrom(found.posts);
  put(list, found.posts, (post) => postRow(id, post));
  box.lastChild.hidden = found.count <= list.children.length;
}

async function showMore(box, id) {
  const view = opened.get(box);
  view.count *= 3;
  const found = await get("claim/posts", { id, count: view.count });
  if (box.open) showPosts(box, id, found, extend);
}

export function toggleClaim(box) {
  while (box.children.length > 1) box.lastChild.remove();
  opened.delete(box);
  if (!box.open) return;
  opened.set(box, { claim: null, count: FIRST_POSTS, version: null });
  const more = element("button", { hidden: true, onclick: () => showMore(box, Number(box.dataset.claim)).catch(fail) }, "Show more posts");
  box.append(element("div", { className: "facts" }), buttons(box), element("ol"), more);
  if (box.dataset.isNew) box.querySelector(".main").focus();
  delete box.dataset.isNew;
  opened.get(box).firstShown = fetchDetails(box).then((show) => show(false), fail);
}

// Return a function that shows an open claim as it is now. Its posts are fetched only if its figures have changed.
export async function fetchDetails(box) {
  const view = opened.get(box);
  if (!view) return () => {};
  const id = Number(box.dataset.claim);
  const claim = await get("claim", { id }).catch((error) => (error.refused ? null : Promise.reject(error)));
  if (!claim) return () => {}; // somebody has deleted it
  const version = JSON.stringify(claim);
  const found = version !== view.version && (await get("claim/posts", { id, count: view.count }));
  return (isHeld) => {
    if (opened.get(box) !== view) return;
    const holds = isHeld && Boolean(view.claim?.words); // its first figures are worth a move
    view.claim = claim;
    const shown = box.querySelector(".facts");
    shown.style.height = heldHeight(shown, holds);
    fill(shown, [claim], facts);
    box.querySelector(".merge").hidden = state.claims.length < 2;
    if (!found || holds) return;
    view.version = version;
    showPosts(box, id, found, redraw);
  };
}
