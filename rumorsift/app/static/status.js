// The progress, and how far to trust the scores.
import { $, draw, element, say } from "./dom.js";

export function showStatus(status) {
  document.title = `${status.title} · rumorsift`;
  say("title", status.title);
  const counts = status.classes.slice(0, 10).map(([name, count]) => `${count} ${name}`).join(", ");
  say("progress", `${status.labelled} of ${status.posts.toLocaleString("en")} posts labelled (${counts}), ${status.skipped} skipped`);
  $("progress").title = $("progress").textContent; // it keeps to one line
  say("fresh", status.fresh_wanted ? `New rows have joined. Label ${status.fresh_wanted} more of them before trusting their scores; the figures below leave them out.` : "");
  say("estimate", status.estimate);
  $("settled").hidden = !status.settled;
  say("model", `The model has learnt from ${status.learnt} labels. ${status.model}`.trim());
  draw("notes", status.notes, (note) => element("li", {}, note));
  say("trouble", status.trouble);
}
