/** The REST API. Addresses are relative to the page, so the viewer also works behind a proxy's path. */

import { refusalText } from "./wording.js";

export const PATIENCE_MS = 8000;

export class ApiError extends Error {
  /** `status` is the HTTP status, or 0 when no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const unanswered = () => new ApiError("The server did not answer. Check the connection, then try again.", 0);

export const streamPath = (name, rest = "") => `streams/${encodeURIComponent(name)}${rest}`;

export const query = (values) => `?${new URLSearchParams(values)}`;

const addressOf = (path) => new URL(`api/v1/${path}`, document.baseURI);

export function openSocket(path) {
  const socket = new WebSocket(addressOf(path).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  return socket;
}

/** Sends `body` as JSON. Throws an ApiError that is fit to show. */
export async function send(method, path, body, signal) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  const options = { method, headers, signal, cache: "no-store", body: JSON.stringify(body) };
  const response = await fetch(addressOf(path), options).catch(() => {
    throw unanswered();
  });
  if (response.ok) return response;
  throw new ApiError(refusalText(await response.json().catch(() => null), response.status), response.status);
}

export async function ask(method, path, body, signal) {
  const response = await send(method, path, body, signal);
  return response.status === 204 ? null : response.json();
}

/** Puts a file, and tells `onProgress` the share that has gone, which `fetch` cannot. */
export function upload(path, file, onProgress) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.open("PUT", addressOf(path));
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
  request.onerror = () => reject(unanswered());
  request.onload = ({ target: { status, response } }) =>
    status < 300 ? resolve(response) : reject(new ApiError(refusalText(response, status), status));
  request.send(file);
  return promise;
}
