/** The states of the link and of a stream, in words. */

import { el } from "../dom.js";
import { Link } from "../state.js";

const LINKS = {
  [Link.CONNECTING]: { word: "Connecting", tone: "busy", title: "Connecting…" },
  [Link.SIGNED_OUT]: { word: "Signed out", tone: "idle" },
  [Link.OFFLINE]: {
    word: "Offline",
    tone: "bad",
    title: "The server does not answer",
    detail: "Is ownflow still running? This page reconnects by itself.",
  },
};

const STREAMS = {
  running: { word: "Live", tone: "good" },
  paused: { word: "Paused", tone: "idle" },
  starting: { word: "Starting", tone: "busy", title: "Starting the learner…" },
  reconnecting: { word: "Camera lost", tone: "busy", title: "Camera lost. Trying again…" },
  failed: { word: "Failed", tone: "bad", title: "This camera has stopped" },
};

/** A `word` and a `tone` for a badge; and a `title` and a `detail` when there is no live picture to show. */
export function conditionOf(state, name) {
  if (state.link !== Link.ONLINE) return LINKS[state.link];
  const status = state.streams.find((stream) => stream.name === name);
  if (!status) {
    const title = name === null ? "No camera yet" : `There is no camera called “${name}”`;
    return { word: "No camera", tone: "idle", title, offer: "cameras" };
  }
  const waiting = ["starting", "reconnecting"].includes(status.state);
  if (status.kind === "browser" && waiting && state.sharing !== name) {
    const detail = "This stream takes its pictures from a browser.";
    return { word: "Waiting", tone: "idle", title: "Waiting for a camera", detail, offer: "device" };
  }
  if (status.state === "running" && !status.learning) return { word: "Live, not learning", tone: "good" };
  return { ...STREAMS[status.state], detail: status.reason };
}

export const badge = ({ word, tone }) => el(`span.badge.${tone}`, {}, word);
