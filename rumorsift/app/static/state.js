// What the modules share, and the queue in which changes reach the ledger one at a time.
import { complain, say } from "./dom.js";

export const PAGE_SIZE = 30;

export const state = {
  status: null, // the server's latest
  run: null, // which table the server had when this tab opened
  choices: [], // the answers that a post can be given
  claims: [], // in the order of the queue
  claim: null, // the one that the card asks about, in place of asking for labels
  awaitsQuestion: false, // whether the first one about a claim is on its way
  lastAnswered: null, // the id of the last post to label that this tab has answered
  waiting: 0, // how many changes are on their way
  changes: 0, // how many have ended
  afterChange: false, // whether one has ended since the lists were last offered
  cutOff: false,
};

let queue = Promise.resolve();

export const allSent = () => queue;

export function fail(error) {
  state.cutOff ||= error.cutOff;
  complain(error);
}

export function inTurn(work) {
  state.waiting++;
  queue = queue.then(work).catch(fail).then(() => {
    state.waiting--;
    state.changes++;
  });
}

// The work may return a line to show.
export function change(work) {
  inTurn(async () => {
    try {
      say("alert", (await work()) ?? "");
    } finally {
      state.afterChange = true;
      dispatchEvent(new Event("changed"));
    }
  });
}

export function soon(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(() => work().catch(fail), 150);
  };
}
