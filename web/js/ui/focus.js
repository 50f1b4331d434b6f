/** Whether the focus was last moved with Tab. After a click, the arrow keys belong to the timeline instead. */

let tabbed = false;

addEventListener("keydown", ({ key }) => (tabbed ||= key === "Tab"), { capture: true });
addEventListener("pointerdown", () => (tabbed = false), { capture: true });

export const cameByTab = () => tabbed;
