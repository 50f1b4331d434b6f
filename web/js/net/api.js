/** The REST API. Addresses are relative to the page, so the viewer also works behind a proxy's path. */

export class ApiError extends Error {
  /** `status` is the HTTP status, or 0 when no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const streamPath = (name, rest = "") => `streams/${encodeURIComponent(name)}${rest}`;

const addressOf = (path) => new URL(`api/v1/${path}`, document.baseURI);

export function openSocket(path) {
  const socket = new WebSocket(addressOf(path).href.replace(/^http/, "ws"));
  socket.binaryType = "arraybuffer";
  return socket;
}

/** Sends a Blob as it is and any other body as JSON. Throws an ApiError that is fit to show. */
export async function send(method, path, body, signal) {
  const json = body !== undefined && !(body instanceof Blob);
  const headers = body ? { "Content-Type": json ? "application/json" : "application/octet-stream" } : {};
  const options = { method, headers, signal, cache: "no-store", body: json ? JSON.stringify(body) : body };
  const response = await fetch(addressOf(path), options).catch(() => {
    throw new ApiError("The server did not answer.", 0);
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => null);
  throw new ApiError(problem?.detail ?? `The server answered with status ${response.status}.`, response.status);
}

export async function ask(method, path, body, signal) {
  const response = await send(method, path, body, signal);
  return response.status === 204 ? null : response.json();
}
