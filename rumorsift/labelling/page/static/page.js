// Every text from the table goes in through textContent or append, and so stays text.
const CLASS_KEYS = "1234567890";
const tab = crypto.randomUUID();
const $ = (id) => document.getElementById(id);

let run = null; // which table the server had when this tab opened
let classes = [];
let current = null; // the post on screen
let busy = false; // an answer is on its way to the ledger
let historyCount = 30;
let lostContact = false;
const changes = []; // this tab's, for undo
const drawn = {}; // what each list shows, so that it is rebuilt only when that changes

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function say(id, text) {
  $(id).textContent = text;
  $(id).hidden = !text;
}

function draw(id, items, make) {
  const shown = JSON.stringify([items, classes]);
  if (drawn[id] !== shown) $(id).replaceChildren(...items.map(make));
  drawn[id] = shown;
}

async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, keepalive: true };
  const response = await fetch(path, body && { ...options, body: JSON.stringify({ tab, ...body }) }).catch(() => {
    lostContact = true;
    throw new Error("The server is not running, so nothing new is saved. Start it again with the same command.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The server failed, and did not save that." }));
  throw Object.assign(new Error(error), { refused: response.status < 500 });
}

const api = async (path, body) => (await request(`api/${path}`, body)).json();
const complain = (error) => say("alert", error.message);

function show(post) {
  current = post;
  $("post").textContent = post ? post.text : "No post is waiting: every one is answered, or open in another tab.";
  $("post").scrollTop = 0;
  $("post-id").textContent = post ? post.id : "";
}

const showNext = async () => show((await api("next", {})).post);

// One change at a time: a key pressed before the next post is on screen must not label it unseen.
async function exclusively(work) {
  if (busy) return;
  busy = true;
  try {
    await work();
    say("alert", "");
  } catch (error) {
    complain(error);
    if (error.refused) await showNext().catch(complain);
  }
  busy = false;
  refreshSoon();
}

const answer = (post, after) =>
  exclusively(async () => {
    const onScreen = post.id === current?.id;
    const reply = await api("answer", { run: post.run, id: post.id, before: post.answer, after, sought: !onScreen });
    changes.push({ post, after });
    if (onScreen) show(reply.post ?? (await api("next", {})).post);
  });

const undo = () =>
  exclusively(async () => {
    let change = changes.at(-1);
    if (!change) {
      const [latest] = (await api("history?count=1")).posts;
      if (!latest?.own) return;
      change = { post: { ...latest, answer: [] }, after: latest.answer };
    }
    try {
      await api("answer", { run: change.post.run, id: change.post.id, before: change.after, after: change.post.answer });
    } catch (error) {
      if (error.refused) changes.pop();
      throw error;
    }
    changes.pop();
    if (!change.post.answer.length) show(change.post);
  });

const choices = () => [...classes.map((name) => ["label", name]), ["skip"]];

function listed(post, ...more) {
  const buttons = choices().map((choice) => {
    const pressed = JSON.stringify(choice) === JSON.stringify(post.answer);
    return element("button", { ariaPressed: String(pressed), onclick: () => pressed || answer(post, choice) }, choice.at(-1));
  });
  if ("score" in post) buttons.unshift(element("b", {}, `${Math.round(100 * post.score)}%`));
  return element("li", {}, element("p", { dir: "auto" }, post.text), element("div", { className: "buttons" }, ...buttons), ...more);
}

function lead(post) {
  const reasons = post.reasons.map((near) =>
    element("p", { className: "quiet reason", title: near.text }, "Like ", element("b", {}, near.answer.at(-1)), `: ${near.text}`),
  );
  const summary = element("summary", { className: "quiet" }, `Near-duplicates: ${post.alike.length + post.more}`);
  const alike = element("details", { hidden: !post.alike.length }, summary, element("ol", {}, ...post.alike.map((one) => listed(one))));
  return listed(post, ...reasons, alike);
}

function showStatus(status) {
  if ((run ??= status.run) !== status.run) return location.reload();
  classes = status.classes.map(([name]) => name);
  document.title = `${status.title} · rumorsift`;
  $("title").textContent = status.title;
  const counts = status.classes.slice(0, 10).map(([name, count]) => `${count} ${name}`).join(", ");
  $("progress").textContent = `${status.labelled} of ${status.posts.toLocaleString("en")} posts labelled (${counts}), ${status.skipped} skipped`;
  const keys = [...classes.map((name, place) => [CLASS_KEYS[place], name]), ["s", "skip"], ["u", "undo"]];
  draw("keys", keys, ([key, name], place) => {
    const onclick = () => (place > classes.length ? undo() : current && answer(current, choices()[place]));
    return element("button", { onclick, ariaKeyShortcuts: key ?? null }, ...(key ? [element("kbd", {}, key)] : []), name);
  });
  $("question").hidden = status.positive !== null;
  draw("positives", classes, (name) => element("button", { onclick: () => exclusively(() => api("positive", { name })) }, name));
  say("fresh", status.fresh_wanted ? `New rows have joined. Label ${status.fresh_wanted} more of them before trusting their scores; the figures below leave them out.` : "");
  say("estimate", status.estimate);
  $("settled").hidden = !status.settled;
  say("model", [`The model has learnt from ${status.learnt} labels.`, status.model].join(" "));
  draw("notes", status.notes, (note) => element("li", {}, note));
  $("no-leads").hidden = status.leads.length > 0;
  // A list must not move under a pointer that is about to click in it.
  if (!$("leads").matches(":hover") || drawn.answers !== changes.length) draw("leads", status.leads, lead);
  drawn.answers = changes.length;
  if (status.trouble) say("alert", status.trouble);
}

async function search() {
  const words = $("search").value.trim();
  const found = words ? await api(`search?${new URLSearchParams({ words })}`) : { posts: [] };
  if (words !== $("search").value.trim()) return;
  say("found-count", words && `${found.count} posts match${found.count > found.posts.length ? `; the first ${found.posts.length} are shown` : ""}.`);
  draw("found", found.posts, (post) => listed(post));
}

async function refresh() {
  showStatus(await api(`status?tab=${tab}`));
  const history = await api(`history?count=${historyCount}`);
  draw("history", history.posts, (post) => listed(post));
  $("older").hidden = history.count <= historyCount;
  if (lostContact) say("alert", "");
  lostContact = false;
  if (!current && !busy) await showNext();
}

let refreshing;
function refreshSoon() {
  clearTimeout(refreshing);
  refreshing = setTimeout(() => refresh().then(search).catch(complain), 150);
}

document.addEventListener("keydown", (event) => {
  if (event.target === $("search")) return event.key === "Escape" && event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  // By place on the keyboard too, so that the keys work in any layout.
  const pressed = (key) => event.key.toLowerCase() === key || (!/^[a-z\d/]$/i.test(event.key) && event.code.replace(/^(Key|Digit)/, "").toLowerCase() === key);
  const place = [...CLASS_KEYS].findIndex(pressed);
  if (pressed("/")) $("search").focus();
  else if (pressed("u")) undo();
  else if (current && pressed("s")) answer(current, ["skip"]);
  else if (current && classes[place] !== undefined) answer(current, ["label", classes[place]]);
  else return;
  event.preventDefault();
});

$("search").addEventListener("input", refreshSoon);
$("older").addEventListener("click", () => {
  historyCount *= 3;
  refreshSoon();
});
$("download").addEventListener("click", async ({ target }) => {
  const name = target.textContent;
  Object.assign(target, { disabled: true, textContent: "Scoring…" });
  try {
    const href = URL.createObjectURL(await (await request("scores.csv")).blob());
    element("a", { href, download: "scores.csv" }).click();
  } catch (error) {
    complain(error);
  }
  Object.assign(target, { disabled: false, textContent: name });
});
addEventListener("pagehide", () => api("leave", {}).catch(() => {}));

await refresh().catch(complain);
setInterval(() => refresh().catch(complain), 2000);
