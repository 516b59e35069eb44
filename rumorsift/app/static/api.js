// Requests to the server. Their paths are relative, and so carry the address's secret.
import { state } from "./state.js";

// A tab keeps its name through a reload. The name is stored only between pages, as a duplicated tab copies the store.
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.removeItem("tab");
addEventListener("pageshow", () => sessionStorage.removeItem("tab"));
addEventListener("pagehide", () => {
  sessionStorage.setItem("tab", tab);
  request("api/leave", {}, { keepalive: true }).catch(() => {});
});

// A failure is `refused` if trying again would not help, and also a `conflict` if this tab was out of date.
// It is `cutOff` if this tab cannot reach its server.
export async function request(path, body, options = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify({ tab, run: state.run, ...body }) };
  const response = await fetch(path, { ...post, ...options }).catch(() => null);
  if (!response || [502, 503, 504].includes(response.status)) { // as a proxy says it
    const words = "The server is not running, so nothing new is saved. Start it again with the same command.";
    throw Object.assign(new Error(words), { cutOff: true });
  }
  if (response.ok) return response;
  const { status } = response;
  const words = status === 500 ? "The server failed, and did not save that. Its terminal says why." : await response.text();
  throw Object.assign(new Error(words), { refused: status === 400 || status === 409, conflict: status === 409, cutOff: status === 403 });
}

export const get = async (path, query = {}) => (await request(`api/${path}?${new URLSearchParams(query)}`)).json();
export const send = async (path, body = {}) => (await request(`api/${path}`, body)).json();
