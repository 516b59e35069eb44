// Every text from the table goes in through textContent or append, and so stays text.
export const $ = (id) => document.getElementById(id);

// Children that are null, false or empty are left out.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// The server sends only web addresses. Any other kind could run as a script.
export const link = (url, words) => url && element("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, words);
export const joined = (parts, mark = " · ") => parts.filter(Boolean).flatMap((part) => [mark, part]).slice(1);
export const percent = (chance) => `${Math.min(99, Math.max(1, Math.round(100 * chance)))}%`; // no guess is certain
export const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // a screen reader repeats an alert that is rewritten
  $(id).hidden = !text;
}

export const complain = (error) => say("alert", error.message);

export function showChoice(id, value) {
  for (const button of $(id).children) button.ariaPressed = String(button.value === value);
}

export function onChoice(id, choose) {
  for (const button of $(id).children) button.addEventListener("click", () => choose(button.value));
}

const drawn = new WeakMap();

// Rebuild an element only when its items have changed, so that it keeps its focus and any selected text.
export function fill(box, items, make) {
  const shown = JSON.stringify(items);
  if (drawn.get(box) !== shown) box.replaceChildren(...items.map(make));
  drawn.set(box, shown);
}

export const draw = (id, items, make) => fill($(id), items, make);

// The value for a box's style that keeps it as high as it is now, or else lets it go.
export const heldHeight = (box, isHeld) => (isHeld ? `${box.getBoundingClientRect().height}px` : "");
