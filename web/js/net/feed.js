/** One stream's WebSocket. It asks for what is wanted now, and reconnects by itself. */

import { Meter } from "../numbers.js";
import { openSocket, query, streamPath } from "./api.js";
import { shotOf } from "./message.js";
import { readTensors } from "./safetensors.js";

const RETRY_MS = 1000;
const REFUSALS = [4400, 4429]; // A bad request, and too many clients. The stream's status explains other closings.
const MOST_FAILURES = 5;
const BLOCKED =
  "The server answers, but no picture gets through. " +
  "A proxy in front of ownflow must pass WebSockets on: the Upgrade and Connection headers.";

export class Feed {
  bytes = new Meter();
  #onShot;
  #onProblem;
  #restMs;
  #stream = null;
  #names = [];
  #held = null;
  #socket = null;
  #failures = 0;
  #retry;

  /** `restMs` holds back each acknowledgement, which makes the server send fewer frames. */
  constructor(onShot, onProblem, restMs = 0) {
    this.#onShot = onShot;
    this.#onProblem = onProblem;
    this.#restMs = restMs;
  }

  /** Subscribes to these names of this stream, or to nothing when `stream` is null. */
  want(stream, names = []) {
    if (stream === this.#stream && `${names}` === `${this.#names}`) return;
    this.#names = names;
    if (stream === this.#stream) {
      this.#say(this.#socket, { fields: names });
      return;
    }
    this.#hangUp();
    this.#stream = stream;
    if (stream !== null) this.#connect();
  }

  /** Has the server keep the frames `[first, last]` however old they get, or lets them go with null. */
  hold(frames) {
    if (`${frames}` === `${this.#held}`) return;
    this.#held = frames;
    this.#say(this.#socket, { hold: frames });
  }

  #connect() {
    const asked = this.#names;
    const socket = openSocket(streamPath(this.#stream, `/ws${query({ fields: asked, ack: 1 })}`));
    socket.onopen = () => {
      this.#failures = 0;
      if (asked !== this.#names) this.#say(socket, { fields: this.#names });
      if (this.#held) this.#say(socket, { hold: this.#held });
    };
    socket.onclose = ({ code, reason }) => {
      if (REFUSALS.includes(code)) this.#onProblem(reason);
      else if (++this.#failures >= MOST_FAILURES) this.#onProblem(BLOCKED);
      this.#retry = setTimeout(() => this.#connect(), RETRY_MS);
    };
    socket.onmessage = ({ data }) => {
      const shot = shotOf(readTensors(data));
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
    this.#failures = 0;
    if (!socket) return;
    socket.onmessage = socket.onclose = null;
    // Browsers report a socket that is closed before it opens as an error.
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  }
}
