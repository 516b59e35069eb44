// A row must not move while someone may be about to click it, so nothing in its list or above it may change size.
import { $, heldHeight } from "./dom.js";

const SLIP_MS = 1000; // a pointer that slips off a list has not left it yet
const sections = [...document.querySelectorAll(".list")];
const leftAt = new Map();
let byTouch = matchMedia("(hover: none)").matches;
let touched = null;

for (const section of sections) section.addEventListener("pointerleave", () => leftAt.set(section, performance.now()));
addEventListener("pointermove", (event) => (byTouch = event.pointerType === "touch"));
addEventListener("pointerdown", (event) => {
  byTouch = event.pointerType === "touch";
  touched = event.target.closest("section");
});
$("trust").addEventListener("click", () => ($("trust").style.height = "")); // its folds need room to open

function isInUse(section, afterChange) {
  if (![...section.querySelectorAll("li")].some((row) => row.checkVisibility())) return false;
  if (section.querySelector(":is(button, summary, a, [type=checkbox]):focus-visible")) return true;
  if (document.querySelector("dialog[open]")) return true; // the focus comes back to its row
  // A finger cannot be seen coming. Only one that has just answered elsewhere is known to be away.
  if (byTouch) return !afterChange || section === touched;
  if (section.querySelector("li.selected, .story.selected")) return true; // a key may be on its way
  const isUnderPointer = section.matches(":hover") || $("alerts").matches(":hover"); // an alert may be covering it
  return isUnderPointer || performance.now() - (leftAt.get(section) ?? -Infinity) < SLIP_MS;
}

function isAbove(box, section) {
  const [upper, lower] = [box, section].map((one) => one.getBoundingClientRect());
  return upper.top <= lower.top && upper.left < lower.right && lower.left < upper.right;
}

// Fix the sizes that the lists in use depend on, and free the rest. Return a test of whether a list must stay as it is.
export function holdStill(afterChange) {
  const used = sections.filter((section) => isInUse(section, afterChange));
  const isHeld = (box) => used.some((section) => isAbove(box, section));
  $("trust").style.height = heldHeight($("trust"), isHeld($("trust")));
  $("columns").style.minHeight = heldHeight($("columns"), used.length); // a page that got shorter would scroll
  return (id) => isHeld($(id).closest("section"));
}
