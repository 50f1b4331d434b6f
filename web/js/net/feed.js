/** One stream's WebSocket. It asks for what is wanted now, and reconnects by itself. */

import { Meter } from "../numbers.js";
import { openSocket, streamPath } from "./api.js";
import { readShot } from "./message.js";

const RETRY_MS = 1000;
const REFUSALS = [4400, 4429]; // A bad request, and too many clients. The stream's status explains other closings.

export class Feed {
  bytes = new Meter();
  #onShot;
  #onProblem;
  #restMs;
  #stream = null;
  #names = [];
  #socket = null;
  #retry;

  /** `restMs` holds back each acknowledgement, which makes the server send fewer frames. */
  constructor(onShot, onProblem, restMs = 0) {
    this.#onShot = onShot;
    this.#onProblem = onProblem;
    this.#restMs = restMs;
  }

  /** Subscribes to these names of this stream, or to nothing when `stream` is null. */
  want(stream, names = []) {
    this.#names = names;
    if (stream === this.#stream) {
      this.#say(this.#socket, { fields: names });
      return;
    }
    this.#hangUp();
    this.#stream = stream;
    if (stream !== null) this.#connect();
  }

  #connect() {
    const asked = this.#names;
    const socket = openSocket(streamPath(this.#stream, `/ws?${new URLSearchParams({ fields: asked, ack: 1 })}`));
    socket.onopen = () => asked !== this.#names && this.#say(socket, { fields: this.#names });
    socket.onclose = ({ code, reason }) => {
      if (REFUSALS.includes(code)) this.#onProblem(reason);
      this.#retry = setTimeout(() => this.#connect(), RETRY_MS);
    };
    socket.onmessage = ({ data }) => {
      const shot = readShot(data);
      const acknowledge = () => this.#say(socket, { ack: shot.seq });
      if (this.#restMs) setTimeout(acknowledge, this.#restMs);
      else acknowledge();
      this.bytes.add(data.byteLength);
      this.#onShot(shot);
    };
    this.#socket = socket;
  }

  #say(socket, message) {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  #hangUp() {
    clearTimeout(this.#retry);
    const socket = this.#socket;
    this.#socket = null;
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    // Browsers report a socket that is closed before it opens as an error.
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  }
}
