// The files that a person takes away.
import { request } from "./api.js";
import { $, counted, element, say } from "./dom.js";
import { fail, state } from "./state.js";

const UNSORTED = "That file is in the table's order, as no class is named as misinformation. Choose one to have the likeliest first.";
const WAIT = "That file is being written, with every answer so far.";

async function remarkOn(name, file) {
  if (name.startsWith("scores") && state.status.positive === null) return UNSORTED;
  if (name !== "claims.jsonld") return "";
  const reviews = JSON.parse(await file.text());
  const leftOut = state.claims.length - reviews.length;
  const unlinked = reviews.filter((review) => !review.url).length;
  const remarks = [
    leftOut && `That leaves out ${counted(leftOut, "claim")} with no verdict or no wording.`,
    unlinked && `Search engines need a link to where each verdict is published, and that is missing for ${counted(unlinked, "claim")}.`,
  ];
  return remarks.filter(Boolean).join(" ");
}

async function download({ target }) {
  if (target.ariaDisabled) return; // not disabled outright, which would take the keyboard's focus away
  target.ariaDisabled = "true";
  say("alert", WAIT);
  try {
    const file = await (await request(target.value)).blob();
    element("a", { href: URL.createObjectURL(file), download: target.value }).click();
    say("alert", await remarkOn(target.value, file));
  } catch (error) {
    fail(error);
  }
  target.ariaDisabled = null;
}

for (const button of $("downloads").children) button.addEventListener("click", download);
