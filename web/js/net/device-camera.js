/** Feeds this device's camera to a `browser` stream, as JPEG frames. */

import { Link } from "../state.js";
import { openSocket, query, streamPath } from "./api.js";

const LONGEST_SIDE = 640;
const MOST_UNANSWERED = 2;
const RETRY_MS = 1000;
const SILENCE_MS = 5000;
const TAKEN = 4409;

const NEEDS_HTTPS =
  "Browsers offer their camera only to pages on HTTPS or on localhost. " +
  "Serve ownflow with a TLS certificate, or reach it as localhost through an SSH tunnel.";
const PROBLEMS = {
  NotAllowedError:
    "The browser may not use the camera. Allow it in this site's settings, then try again." +
    (window === top ? "" : ' The frame around this page needs allow="camera".'),
  NotFoundError: "This device has no camera.",
  NotReadableError: "The camera is busy. Close the program that uses it, then try again.",
};

/** By this the server knows the device again, and lets it replace a connection that has died. */
const sender = () => (localStorage["ownflow.sender"] ??= crypto.randomUUID());

export class DeviceCamera {
  #store;
  #onProblem;
  #media = null;
  #socket = null;
  #unanswered = 0;
  #timer;

  constructor(store, onProblem) {
    this.#store = store;
    this.#onProblem = onProblem;
    store.watch(
      ({ sharing, link, streams }) =>
        sharing !== null && (link === Link.SIGNED_OUT || !streams.some(({ name }) => name === sharing)),
      (gone) => gone && this.stop(),
    );
  }

  /** The stream that this device last fed. */
  get own() {
    return localStorage["ownflow.stream"];
  }

  /** Opens the camera first, and only then calls `prepare` for the stream's name, so a refusal adds nothing. */
  async start(prepare) {
    if (!isSecureContext) throw new Error(NEEDS_HTTPS);
    this.stop();
    const wanted = { width: { ideal: LONGEST_SIDE }, frameRate: { ideal: 30 }, facingMode: "environment" };
    const media = await navigator.mediaDevices.getUserMedia({ video: wanted }).catch((error) => {
      throw new Error(PROBLEMS[error.name] ?? `The camera did not start: ${error.message}`);
    });
    this.stop(); // A second click may have opened the camera while this one waited for permission.
    this.#media = media;
    media.getVideoTracks()[0].onended = () => this.#fail("This device's camera was disconnected.");
    try {
      const name = await prepare();
      await this.#film(media);
      this.#connect(name);
      localStorage["ownflow.stream"] = name;
      this.#store.set({ sharing: name });
      return name;
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  stop() {
    for (const track of this.#media?.getTracks() ?? []) track.stop();
    this.#media = null;
    this.#hangUp();
    this.#store.set({ sharing: null });
  }

  #fail(message) {
    this.stop();
    this.#onProblem(message);
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  #connect(name) {
    const reconnectIn = (delay) => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#connect(name), delay);
    };
    // A phone that changes network is not told that its connection is dead. The answers just stop.
    const watch = () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => (this.#isWaiting() ? reconnectIn(0) : watch()), SILENCE_MS);
    };
    this.#hangUp();
    this.#unanswered = 0;
    this.#socket = openSocket(streamPath(name, `/camera${query({ sender: sender() })}`));
    this.#socket.onmessage = () => {
      this.#unanswered -= 1;
      watch();
    };
    this.#socket.onclose = ({ code, reason }) => {
      if (code === TAKEN) this.#fail(`Another tab or device is sharing its camera as “${name}”.`);
      else if (code >= 4000) this.#fail(reason || "The server refused this camera.");
      else reconnectIn(RETRY_MS);
    };
    watch();
  }

  #isWaiting() {
    return this.#unanswered > 0 || this.#socket.readyState !== WebSocket.OPEN;
  }

  async #film(media) {
    const video = Object.assign(document.createElement("video"), { srcObject: media, muted: true, playsInline: true });
    const canvas = document.createElement("canvas");
    const next = () => {
      if (media !== this.#media) return;
      video.requestVideoFrameCallback(next);
      const socket = this.#socket;
      if (socket?.readyState !== WebSocket.OPEN || this.#unanswered >= MOST_UNANSWERED) return;
      const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
      canvas.width = Math.round(video.videoWidth * scale);
      canvas.height = Math.round(video.videoHeight * scale);
      canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
      this.#unanswered += 1;
      canvas.toBlob((jpeg) => socket.readyState === WebSocket.OPEN && socket.send(jpeg), "image/jpeg", 0.9);
    };
    await video.play();
    video.requestVideoFrameCallback(next);
  }
}
