/** What a click or a dragged box on the picture does: it outlines the thing there, and asks for its name. */

import { spotlight } from "../../draw/outlines.js";
import { mayControl, statusOf } from "../../state.js";
import { closing, complain } from "../dialogs.js";
import { isThin, tooThin } from "../pointing.js";
import { showValues } from "../values.js";
import { teachDialog } from "./dialog.js";
import { Draft } from "./draft.js";

const [ADDED, REMOVED] = ["#45d6a3", "#ff8088"];

const pixelOf = ({ x, y }) => ({ x: Math.floor(x), y: Math.floor(y) });
const boxOf = (a, b) => [Math.min(a.x, b.x), Math.min(a.y, b.y), Math.max(a.x, b.x), Math.max(a.y, b.y)];

export class TeachTool {
  draft = null;
  #easel;
  #parts;
  #repaint;
  #dialog = null;
  #corner = null;

  constructor(easel, parts, repaint) {
    [this.#easel, this.#parts, this.#repaint] = [easel, parts, repaint];
    parts.player.onFrame((frame) => frame?.shot.seq !== this.draft?.click.seq && this.cancel());
    parts.store.watch(
      (state) => [state.view, state.tool],
      () => this.cancel(),
    );
  }

  pick(point) {
    const { x, y } = pixelOf(point);
    if (!mayControl(this.#parts.store.state)) showValues(this.#parts, x, y);
    else if (this.draft) this.#mend(() => this.draft.toggle({ x, y }));
    else this.#begin({ x, y });
  }

  drag(from) {
    if (mayControl(this.#parts.store.state)) this.#corner = from;
  }

  finish(from, to) {
    if (!this.#corner) return;
    this.#corner = null;
    const box = boxOf(from, to).map(Math.round);
    const click = { x: undefined, y: undefined, box, points: undefined };
    if (isThin(from, to)) complain(tooThin("box"));
    else if (this.draft) this.#mend(() => this.draft.change(click));
    else this.#begin(click);
    this.#repaint();
  }

  cancel() {
    this.#dialog?.node.close();
  }

  draw(point) {
    const [easel, { draft }] = [this.#easel, this];
    const box = this.#corner && point ? boxOf(this.#corner, point) : draft?.click.box;
    if (draft?.outline) {
      spotlight(easel, [draft.outline], 0.45);
      easel.stroke(draft.outline.path, "#fff", draft.progress === "final" ? 2.5 : 1.25);
    }
    if (box) easel.stroke(new Path2D(`M${box[0]} ${box[1]}H${box[2]}V${box[3]}H${box[0]}Z`), "#fffc", 1);
    if (!draft) return;
    if (!draft.click.box) easel.ring({ x: draft.click.x + 0.5, y: draft.click.y + 0.5 });
    for (const [x, y, keep] of draft.points) easel.ring({ x: x + 0.5, y: y + 0.5 }, keep ? ADDED : REMOVED);
  }

  #mend(change) {
    change();
    this.#dialog.focus();
  }

  /** Why this cannot be taught, which is better said before a name is typed. */
  #obstacle({ x, y, box, seq }) {
    const { store, player } = this.#parts;
    if (!player.isHeld(seq)) return "The server no longer has this frame. Go live, or step to a later one.";
    const [across, down] = [(x + 0.5) / this.#easel.width, (y + 0.5) / this.#easel.height];
    const covers = ([x0, y0, x1, y1]) => x0 <= across && across < x1 && y0 <= down && down < y1;
    const ignored = !box && statusOf(store.state).ignore.some(covers);
    return ignored && "The learner cannot see this spot. Remove it from “Regions to ignore” first.";
  }

  #begin(where) {
    const { player, server } = this.#parts;
    const click = { ...where, seq: player.frame.shot.seq };
    const obstacle = this.#obstacle(click);
    if (obstacle) return complain(obstacle);
    return player.standStill(async () => {
      const draft = new Draft(server, () => {
        if (draft === this.draft) this.#dialog.update();
        this.#repaint();
      });
      this.#dialog = teachDialog(this.#parts, draft, this.#easel.canvas);
      this.draft = draft;
      draft.change(click);
      await closing(this.#dialog.node);
      this.draft = this.#dialog = draft.click = null;
      this.#repaint();
    });
  }
}
