/** How events read on the page. */

/** Each kind's name, its badge's tone, and what marking one as usual stops. */
export const KINDS = {
  unusual: { name: "Unusual", tone: "bad", like: "things that move and look like this" },
  left: { name: "Left", tone: "busy", like: "things left at this spot" },
  taken: { name: "Taken", tone: "busy", like: "things taken from this spot" },
  handled: { name: "Handled", tone: "good", like: "this thing being handled in this way" },
  seen: { name: "Seen", tone: "good", like: "this thing being in view" },
  crossed: { name: "Crossed", tone: "plain", like: "such crossings, which are still counted" },
  inside: { name: "Inside", tone: "plain", like: "such visits, which are still counted" },
  blocked: { name: "Blocked", tone: "bad", like: "the view being lost in this way" },
  offline: { name: "Offline", tone: "bad" },
};

const dateOf = (seconds) => new Date(1000 * seconds);

export const timeOf = (seconds) => dateOf(seconds).toLocaleTimeString();

export const dayOf = (seconds) => dateOf(seconds).toLocaleDateString(undefined, { dateStyle: "full" });

/** How long an event lasted, or null if it was over at once. */
export function lengthOf({ start, end }) {
  if (end === null) return "still going";
  const seconds = Math.round(end - start);
  if (seconds < 1) return null;
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const pictureOf = ({ id }, name) => `api/v1/events/${id}/${name}`;
