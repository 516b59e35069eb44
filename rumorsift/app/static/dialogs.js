// The dialogs. They lie over the page, so that opening one moves no list.
import { get, send } from "./api.js";
import { $, draw, element, percent } from "./dom.js";
import { notes, shortened } from "./posts.js";
import { change, state } from "./state.js";

const latestNotes = new Map(); // by post, since a row may be older than its note
const FAINT = 0.2; // the share of the strongest effect below which a word is not marked
let explained = null;

for (const button of document.querySelectorAll("dialog .close")) button.addEventListener("click", () => button.closest("dialog").close());

// A fault keeps the dialog open, with what was typed.
async function attempt(dialog, work) {
  try {
    await work();
    dialog.close();
    change(async () => {});
  } catch (error) {
    Object.assign(dialog.querySelector(".fault"), { textContent: error.message, hidden: false });
  }
}

function openForm(dialog, save) {
  dialog.querySelector(".fault").hidden = true;
  dialog.querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    attempt(dialog, save);
  };
  dialog.showModal();
}

export function writeNote(post) {
  const own = (latestNotes.get(post.id) ?? post.notes).find(([who]) => who === state.status.who);
  $("note-post").textContent = shortened(post.text, 200);
  $("note").value = own?.[1] ?? "";
  openForm($("note-dialog"), async () => {
    const saved = await send("note", { id: post.id, text: $("note").value });
    latestNotes.set(post.id, saved.notes);
    for (const box of document.querySelectorAll("[data-notes]")) if (box.dataset.notes === post.id) box.replaceWith(notes(saved));
  });
}

export function addClass() {
  const remove = (name) => () => attempt($("class-dialog"), () => send("choose/no-class", { name }));
  draw("added", state.status.added, (name) => element("button", { type: "button", className: "plain", onclick: remove(name) }, `Remove ${name}`));
  $("class-name").value = "";
  openForm($("class-dialog"), () => send("choose/new-class", { name: $("class-name").value }));
}

function weighed(words) {
  const strongest = Math.max(...words.map(([, effect]) => Math.abs(effect)), 1e-6);
  return words.flatMap(([text, effect]) => {
    if (Math.abs(effect) < FAINT * strongest) return text;
    const mark = element("mark", { className: effect > 0 ? "raises" : "lowers", title: effect.toFixed(2) }, text.trimStart());
    mark.style.setProperty("--strength", Math.abs(effect) / strongest);
    return [text.slice(0, text.length - text.trimStart().length), mark];
  });
}

function explanation({ words, nearest, name, probability }) {
  const key = [element("mark", { className: "raises" }, "raise"), " or ", element("mark", { className: "lowers" }, "lower")];
  const like = (post) => element("li", { dir: "auto" }, element("b", {}, post.answer.at(-1)), ": ", shortened(post.text, 280));
  return [
    element("p", {}, `The model guesses ${percent(probability)} `, element("bdi", {}, name), ". The marked words ", ...key, " that."),
    element("p", { className: "weighed", dir: "auto" }, ...weighed(words)),
    ...(nearest.length ? [element("h2", {}, "The labelled posts most like it"), element("ol", {}, ...nearest.map(like))] : []),
  ];
}

export async function showWhy(post) {
  explained = post.id;
  $("why-body").replaceChildren("Asking the model…");
  $("why-dialog").showModal();
  const parts = await get("why", { id: post.id }).then(explanation, (error) => [error.message]);
  if (explained === post.id) $("why-body").replaceChildren(...parts);
}

export const showHelp = () => $("help-dialog").showModal();

// Enter saves a note, and Shift+Enter breaks its line.
$("note").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
