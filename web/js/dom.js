/** Builds nodes. Strings always become text, never markup. */

function build(node, classes, properties, children) {
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, style] of Object.entries(value)) node.style.setProperty(key, style);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(2).filter((child) => child != null && child !== false);

/** `el("button.primary", { onclick }, "Save")` */
export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElement(name), classes, properties, children);
}

export function svg(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", name), classes, properties, children);
}

/** Replaces a node's children. Keyboard focus passes to the new control with the same `data-key`. */
export function refill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren(...present(children));
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** Sets text only when it differs, which spares a layout on every frame. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Like `refill` with what `make(value)` gives, but only when the JSON of `value` has changed. */
export function refiller(node, make) {
  let last;
  return (value) => {
    const text = JSON.stringify([value]);
    if (text !== last) refill(node, make(value));
    last = text;
  };
}

/** Wraps `work` so that any number of calls run it once, before the next paint. */
export function oncePerPaint(work) {
  let due = false;
  return () => {
    if (due) return;
    due = true;
    requestAnimationFrame(() => {
      due = false;
      work();
    });
  };
}
