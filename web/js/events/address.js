/** Keeps the filters and the open event in the address's fragment, so that a link brings them back. */

export const FILTERS = ["stream", "kind", "label", "zone", "day"];

const KEPT = [...FILTERS, "event", "theme"];

const fragmentOf = (state, keys) => new URLSearchParams(keys.filter((k) => state[k]).map((k) => [k, state[k]]));

export const viewerAddress = (state) => `./#${fragmentOf(state, ["stream", "theme"])}`;

export function followAddress(store) {
  const load = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    store.set(Object.fromEntries(KEPT.map((key) => [key, given.get(key)])));
  };
  load();
  addEventListener("hashchange", load);
  store.watch(
    (state) => `#${fragmentOf(state, KEPT)}`,
    (address) => history.replaceState(null, "", address),
  );
}
