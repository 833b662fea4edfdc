// Wires the page to the address bar, the tool bar and the keyboard.

import { byId, showMessage } from "./chrome.js";
import { icon, iconButton, setChildren } from "./dom.js";
import { Page } from "./page.js";
import { attachSearch } from "./search.js";
import { followTheme, host, toggleTheme } from "./theme.js";
import { address, currentView, parseView, pick, scopeOf } from "./view.js";

followTheme();
const page = new Page();
const { viewport } = page.drawing;
const main = document.querySelector("main");

/** Airflow 3.3 copies its frame's address into its own whenever the frame loads. */
function tellAirflow() {
  window.frameElement?.dispatchEvent(new Event("load"));
}

function go(view, { redraw = false } = {}) {
  if (address(view) !== address(currentView())) history.pushState(null, "", address(view));
  tellAirflow();
  page.show(redraw ? view : page.startFrom(view), { redraw });
}

function stepBack() {
  const view = currentView();
  go(
    view.column
      ? pick(
          view,
          Object.keys(view).filter((key) => key !== "column"),
        )
      : scopeOf(view),
  );
}

async function copyLink({ currentTarget: button }) {
  // Pages served over plain HTTP have no clipboard.
  const copied = await navigator.clipboard?.writeText(location.href).then(
    () => true,
    () => false,
  );
  if (!copied) return showMessage(location.href);
  setChildren(button, icon("completed"));
  setTimeout(() => setChildren(button, icon("link")), 1500);
}

const resume = (options) => page.show(history.state?.drawFor ?? currentView(), options);

setChildren(
  byId("tools"),
  iconButton("refresh", "Refresh", () => resume({ reload: true })),
  iconButton("link", "Copy a link to this view", copyLink),
  !host && iconButton("theme", "Switch between light and dark", toggleTheme),
  iconButton("panel", "Hide or show the details", () => main.classList.toggle("wide")),
);
setChildren(
  byId("zoom"),
  iconButton("minus", "Zoom out", () => viewport.zoomBy(0.8)),
  iconButton("plus", "Zoom in", () => viewport.zoomBy(1.25)),
  iconButton("fit", "Fit the graph", () => viewport.fit()),
);
byId("search").before(icon("search"));
attachSearch(byId("search"), byId("hits"));

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='./']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(parseView(link.search), { redraw: link.hasAttribute("data-redraw") });
});
addEventListener("keydown", (event) => {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") byId("search").focus();
  else if (event.key === "Escape") stepBack();
  else return;
  event.preventDefault();
});
addEventListener("unhandledrejection", ({ reason }) => {
  main.setAttribute("aria-busy", false);
  showMessage(`This view could not be drawn: ${reason}`);
});
addEventListener("popstate", () => {
  tellAirflow();
  resume();
});
resume();
