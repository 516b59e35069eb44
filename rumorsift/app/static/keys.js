// Which shortcut a key press is, in any keyboard layout.
export const CLASS_KEYS = "1234567890";

export function shortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return null;
  if (/^([a-z\d/?]|Escape)$/i.test(event.key)) return event.key.toLowerCase();
  // Any other character goes by the key's place: on a Ukrainian keyboard, s types "і" and / types ".".
  return event.code === "Slash" ? "/" : (event.code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase() ?? null);
}
