// Adding posts: an export that is chosen or dropped, or a pasted tip.
import { request, send } from "./api.js";
import { openForm } from "./dialogs.js";
import { $, say } from "./dom.js";
import { searchFor } from "./search.js";
import { fail, state } from "./state.js";

const megabytes = (bytes) => `${Math.round(bytes / 1e6).toLocaleString("en")} MB`;
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

export function addPosts(tip = "") {
  const { limits } = state.status;
  const characters = limits.tip.toLocaleString("en");
  $("limits").textContent = `A file can have ${megabytes(limits.drop)}, and a tip ${characters} characters.`;
  $("tip").value = tip;
  $("tip-url").value = "";
  openForm($("add-dialog"), async () => {
    const text = $("tip").value;
    if ([...text].length > limits.tip) throw new Error(`A tip can have at most ${characters} characters.`);
    const { words, id } = await send("tip", { text, url: $("tip-url").value });
    searchFor(id); // so that it can be labelled, or given to a claim, at once
    return words;
  });
  if (tip) $("tip").focus();
}

// It does not wait in the queue of changes, since a large file would hold up every answer.
async function upload(file) {
  const { drop } = state.status.limits;
  if (file.size > drop) return `${file.name} has over ${megabytes(drop)}, which is the most that can be dropped.`;
  say("alert", `${file.name} is being read…`);
  const options = { method: "POST", headers: { "Content-Type": "application/octet-stream" }, body: file };
  try {
    const response = await request(`api/drop?${new URLSearchParams({ name: file.name, run: state.run })}`, null, options);
    return (await response.json()).words;
  } catch (error) {
    if (error.refused) return error.message;
    throw error;
  }
}

async function uploadAll(files) {
  const lines = [];
  for (const file of files) lines.push(await upload(file));
  say("alert", lines.join(" "));
  dispatchEvent(new Event("changed"));
}

function drop(event) {
  document.body.classList.remove("dropping");
  if (!hasFiles(event)) return;
  event.preventDefault();
  $("add-dialog").close();
  const hasFolder = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
  if (hasFolder) say("alert", "A folder cannot be dropped. Drop its files, or a zip of it.");
  else uploadAll([...event.dataTransfer.files]).catch(fail);
}

function choose({ target }) {
  const files = [...target.files];
  target.value = ""; // or the same file could not be chosen again
  $("add-dialog").close();
  uploadAll(files).catch(fail);
}

function paste(event) {
  const text = event.clipboardData.getData("text/plain");
  if (!text.trim() || event.target.matches?.("input, textarea") || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  addPosts(text);
}

addEventListener("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault(); // or the browser would open the file
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", drop);
document.addEventListener("paste", paste);
$("files").addEventListener("change", choose);
for (const id of ["add-posts", "add-first-posts"]) $(id).addEventListener("click", () => addPosts());
