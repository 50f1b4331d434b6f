/** All that was marked as usual, to take back. A mark outlives its event, so it needs a place of its own. */

import { el } from "../dom.js";
import { ask } from "../net/api.js";
import { mayControl } from "../state.js";
import { attempt, openDialog } from "../ui/dialogs.js";
import { button } from "../ui/widgets.js";
import { dayOf, pictureOf } from "./words.js";

export async function showUsual({ store, feed }) {
  function row(event) {
    const undo = attempt(async () => {
      await feed.markUsual(event.id, false);
      node.remove();
    });
    const node = el(
      "li",
      {},
      event.snapshot && el("img", { src: pictureOf(event, "thumbnail.jpg"), alt: "", loading: "lazy" }),
      el("span", {}, el("b", {}, event.text), el("small", {}, `${event.stream} · ${dayOf(event.start)}`)),
      mayControl(store.state) && button("Report again", undo),
    );
    return node;
  }

  const marked = await ask("GET", "events/usual");
  const about = marked.length
    ? "Events like these are not reported."
    : "Nothing is marked. Open an event and choose “This is usual here” to stop its like.";
  openDialog("Marked as usual", [el("p.aside", {}, about), el("ul.usual", {}, marked.map(row))], { class: "help" });
}
