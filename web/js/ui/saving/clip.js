/** Records pictures as a video file. */

import { el } from "../../dom.js";

const TYPES = ["video/mp4;codecs=avc1", "video/webm;codecs=vp8", "video/mp4"];
const BITS_PER_SECOND = 6e6;
const LONGEST_MS = 5 * 60_000;
const REPEAT_MS = 200;

export class Clip {
  #film;
  #recorder;
  #picture;

  /** `onEnd` gets the recording, which may be empty, and its file's extension. */
  constructor(picture, onEnd) {
    // The clip has a canvas of its own, since encoders want even sides that never change.
    this.#film = el("canvas", { width: picture.width & ~1, height: picture.height & ~1 });
    this.show(picture);
    const mimeType = TYPES.find((type) => MediaRecorder.isTypeSupported(type));
    this.#recorder = new MediaRecorder(this.#film.captureStream(), { mimeType, videoBitsPerSecond: BITS_PER_SECOND });
    const limit = setTimeout(() => this.stop(), LONGEST_MS);
    // A canvas gives a frame only when it is drawn on, and a still picture must last as long as it was shown.
    const repeat = setInterval(() => this.show(this.#picture), REPEAT_MS);
    this.#recorder.ondataavailable = ({ data }) => {
      clearTimeout(limit);
      clearInterval(repeat);
      onEnd(data, mimeType.includes("mp4") ? "mp4" : "webm");
    };
    this.#recorder.start();
  }

  show(picture) {
    const film = this.#film;
    const pen = film.getContext("2d");
    const scale = film.width / (picture.width & ~1);
    this.#picture = picture;
    pen.fillRect(0, 0, film.width, film.height);
    pen.drawImage(picture, 0, 0, scale * picture.width, scale * picture.height);
  }

  stop() {
    this.#recorder.stop();
  }
}
