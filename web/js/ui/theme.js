/** Light or dark: the system's choice, unless the address holds the user's own. */

const root = document.documentElement;

export function followTheme(store) {
  store.watch(
    (state) => state.theme,
    (theme) => (root.style.colorScheme = theme ?? ""),
  );
}

export function toggleTheme(store) {
  const system = matchMedia("(prefers-color-scheme: light)").matches ? "light" : "dark";
  const theme = (store.state.theme ?? system) === "dark" ? "light" : "dark";
  store.set({ theme: theme === system ? null : theme });
}
