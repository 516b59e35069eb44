// Every text from the table goes in through textContent or append, and so stays text.
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // a screen reader repeats an alert that is rewritten
  $(id).hidden = !text;
}

export const complain = (error) => say("alert", error.message);

const drawn = {};

// Rebuild an element only when its items have changed, so that it keeps its focus and any selected text.
export function draw(id, items, make) {
  const shown = JSON.stringify(items);
  if (drawn[id] !== shown) $(id).replaceChildren(...items.map(make));
  drawn[id] = shown;
}
