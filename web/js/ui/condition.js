/** The states of the link and of a stream, in words. */

import { el } from "../dom.js";
import { Link, View } from "../state.js";

const LINKS = {
  [Link.CONNECTING]: { word: "Connecting", tone: "busy", title: "Connecting…" },
  [Link.SIGNED_OUT]: { word: "Signed out", tone: "idle" },
  [Link.REFUSED]: { word: "Refused", tone: "bad", title: "The server will not talk to this address" },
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

function remediesFor({ kind, fingerprint, retry_in: retryIn }) {
  return [fingerprint && "certificate", retryIn != null && "retry", kind === "network" && "edit"].filter(Boolean);
}

/** A `word` and a `tone` for a badge; and a `title`, a `detail` and `remedies` when there is no live picture to show. */
export function conditionOf(state, name) {
  if (state.link !== Link.ONLINE) return { detail: state.link === Link.REFUSED && state.refusal, ...LINKS[state.link] };
  const status = state.streams.find((stream) => stream.name === name);
  if (!status) {
    const title = name === null ? "No camera yet" : `There is no camera called “${name}”`;
    return { word: "No camera", tone: "idle", title, remedies: ["cameras"] };
  }
  if (status.kind === "browser" && status.state !== "failed" && !status.sharing && state.sharing !== name) {
    const detail = "This stream takes its pictures from a browser.";
    return { word: "Waiting", tone: "idle", title: "Waiting for a camera", detail, remedies: ["device"] };
  }
  if (status.state === "running" && status.resting) return { word: "Live, nothing moves", tone: "good" };
  if (status.state === "running" && !status.learning) return { word: "Live, not learning", tone: "good" };
  const broken = [status.state, status.source_state].find((which) => ["failed", "reconnecting"].includes(which));
  if (!broken) return { ...STREAMS[status.state], detail: status.reason };
  const { word, ...rest } = STREAMS[broken];
  const both = status.state === "paused" ? `Paused, ${word.toLowerCase()}` : word;
  return { word: both, ...rest, detail: status.reason, remedies: remediesFor(status) };
}

/** What the top bar says. A view that stands still or replays is not live, whatever the stream does. */
export function viewCondition(state) {
  const { word, tone } = conditionOf(state, state.stream);
  if (tone !== "good" || state.live || state.view === View.CAMERAS) return { word, tone };
  return { word: state.replaying ? "Replaying" : "View paused", tone: "idle" };
}

export const badge = ({ word, tone }) => el(`span.badge.${tone}`, {}, word);
