// The parts of a post, wherever it is shown.
import { get } from "./api.js";
import { complain, counted, element, joined, link } from "./dom.js";

const wholeTexts = new Map(); // of the cut posts that were opened

// Its text, with a way to the rest of it if it was cut.
export function readable(post) {
  if (!post.cut || wholeTexts.has(post.id)) return element("span", {}, wholeTexts.get(post.id) ?? post.text);
  const open = ({ text }) => {
    wholeTexts.set(post.id, text);
    span.textContent = text;
  };
  const onclick = () => get("text", { id: post.id }).then(open, complain);
  const span = element("span", {}, `${post.text}… `, element("button", { className: "small", onclick }, "Read all"));
  return span;
}

export function about({ about: { author, time, shares, url }, copies }) {
  const parts = [link(url, "Original"), author && element("bdi", {}, author), time, shares && `${shares} ${shares === "1" ? "share" : "shares"}`];
  return joined([...parts, copies && counted(copies, "copy", "copies")]);
}

export function checked(claim, opening) {
  const parts = claim.checks.flatMap((check) => [
    check.verdict && element("b", { dir: "auto" }, claim.is_headline ? `The claim that it examines: ${check.verdict}` : check.verdict),
    check.date,
    link(check.url, check.publisher || "Read the fact-check") || check.publisher,
  ]);
  const lead = claim.is_headline ? `${opening}see the fact-check headlined ` : opening;
  return element("p", { className: "checked" }, lead, ...joined([element("q", { dir: "auto" }, claim.text), ...parts]));
}

export const extras = (post) => [post.claim && checked(post.claim, "May repeat or deny a checked claim: "), element("div", { className: "notes" })].filter(Boolean);

export const shortened = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
