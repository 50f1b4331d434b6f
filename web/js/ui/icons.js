import { svg } from "../dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  pause: "M8.5 5.5v13M15.5 5.5v13",
  play: "M8 5.5v13l10.5-6.5z",
  back: "M17 6.5v11L9.5 12zM6.5 6.5v11",
  forward: "M7 6.5v11l7.5-5.5zM17.5 6.5v11",
  save: "M12 4v11M7.5 10.5 12 15l4.5-4.5M5 19.5h14",
  theme: `${circle(12, 12, 8)}M12 4v16M12 9h7.3M12 15h7.3M12 12h8`,
  help: `${circle(12, 12, 8.5)}M9.6 9.7a2.5 2.5 0 1 1 3.6 2.2c-.8.4-1.2.9-1.2 1.7M12 16.6v.1`,
  leave: "M10 5H5.5v14H10M10.5 12H20M16.5 8.5 20 12l-3.5 3.5",
  close: "M7 7l10 10M17 7 7 17",
  camera: "M3.5 7h12v10h-12zM15.5 10.5l5-2.5v8l-5-2.5",
  edit: "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3",
  redo: "M15 5.5l4 4-4 4M19 9.5h-9a4.5 4.5 0 0 0 0 9h3",
  undo: "M9 5.5 5 9.5l4 4M5 9.5h9a4.5 4.5 0 0 1 0 9h-3",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
