// Requests to the server, and the state of the connection.

import { getElement } from "./dom.js";

const HEARTBEAT_MS = 3000;
const RESTART_MESSAGE = "The server was restarted. Open Runs to resume an interrupted run.";

export const configuration = {};

export function formatQuery(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => value != null);
  // A file name may have lone surrogates, which URLSearchParams replaces instead of throwing.
  return entries.length ? `?${new URLSearchParams(entries)}` : "";
}

export function getUrl(endpoint, parameters = {}) {
  return `/api/${endpoint}${formatQuery(parameters)}`;
}

export function getThumbnailUrl(path) {
  return getUrl("preview", { path, thumbnail: 1 });
}

function setConnected(isConnected) {
  getElement("connection-notice").hidden = isConnected;
}

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => null);
  setConnected(response !== null);
  if (response === null) throw new Error("The server did not respond. Start it, then try again.");
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server responded with status ${response.status}.`);
}

export function getJson(endpoint, parameters) {
  return sendRequest(getUrl(endpoint, parameters));
}

export function postJson(endpoint, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return sendRequest(getUrl(endpoint), { method: "POST", headers, body: JSON.stringify(body) });
}

/** Stores `file` on the server, and returns its path there. */
export async function uploadFile(file) {
  if (file.size > configuration.max_upload_bytes) {
    const limit = configuration.max_upload_bytes / 2 ** 20;
    throw new Error(`${file.name} is larger than ${limit} MiB. Scale it down.`);
  }
  const options = { method: "POST", body: file };
  return (await sendRequest(getUrl("uploads", { name: file.name }), options)).path;
}

/** Passes each state of a job to `onState`, and returns the last. Reconnects by itself. */
export function watchJob(id, onState) {
  const { promise, resolve } = Promise.withResolvers();
  const source = new EventSource(getUrl(`jobs/${encodeURIComponent(id)}`));
  source.onmessage = ({ data }) => {
    const state = JSON.parse(data);
    setConnected(true);
    if (state.status === "running") return onState(state);
    source.close();
    resolve(state);
  };
  source.onerror = () => {
    const isRefused = source.readyState === EventSource.CLOSED;
    setConnected(isRefused);
    if (isRefused) resolve({ status: "failed", error: RESTART_MESSAGE });
  };
  return promise;
}

export function startHeartbeat() {
  setInterval(() => document.hidden || getJson("jobs").catch(() => {}), HEARTBEAT_MS);
}
