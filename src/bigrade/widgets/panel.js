// Renders the kernel's element tree (see markup.py), and sends control changes to the kernel.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const FOCUSABLE = "[aria-label]"; // the parts of a figure that take focus and a tooltip
const PLAY_INTERVAL_MS = 800;

// Updates `parent` in place, so that focus, the caret and transitions survive a render.
function patchChildren(parent, children) {
  children.forEach((child, i) => {
    const oldNode = parent.childNodes[i];
    const isText = typeof child === "string";
    let node = oldNode;
    if (oldNode?.nodeName.toLowerCase() !== (isText ? "#text" : child[0])) {
      node = isText ? document.createTextNode("") : createElement(child[0], parent);
      oldNode ? oldNode.replaceWith(node) : parent.append(node);
    }
    if (!isText) updateElement(node, child);
    else if (node.data !== child) node.data = child;
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function createElement(name, parent) {
  const isSvg = name === "svg" || parent.namespaceURI === SVG_NAMESPACE;
  return isSvg ? document.createElementNS(SVG_NAMESPACE, name) : document.createElement(name);
}

function updateElement(node, [, attributes, ...children]) {
  for (const name of node.getAttributeNames()) {
    if (!(name in attributes) && name !== "tabindex") node.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, children);
}

// A figure is one tab stop, and the arrow keys move inside it.
function assignTabStop(figure) {
  const items = [...figure.querySelectorAll(FOCUSABLE)];
  const tabStop =
    items.find((item) => item === document.activeElement) ??
    items.find((item) => item.closest("[aria-selected]")) ??
    items[0];
  for (const item of items) item.setAttribute("tabindex", item === tabStop ? 0 : -1);
}

function handleNavigationKey(event) {
  const figure = event.target.closest("[data-columns]");
  if (!figure) return;
  const items = [...figure.querySelectorAll(FOCUSABLE)];
  const columns = Number(figure.dataset.columns);
  const offset = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (offset) {
    items[items.indexOf(event.target) + offset]?.focus();
    assignTabStop(figure);
  } else if (event.key === "Enter" || event.key === " ") {
    event.target.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  } else return;
  event.preventDefault();
}

async function render({ model, el }) {
  const viewState = await model.widget_manager.get_model(model.get("view_state_id"));
  const form = document.createElement("form"); // scopes radio group names to this widget
  form.className = "bigrade";
  form.autocomplete = "off";
  form.spellcheck = false;
  const page = form.appendChild(document.createElement("div"));
  const tooltip = form.appendChild(document.createElement("div"));
  tooltip.className = "figure-tooltip";
  tooltip.hidden = true;
  el.append(form);

  // At most one request is in flight. Changes made meanwhile are merged into the next.
  let pendingChanges = null;
  let isBusy = false;
  let isStale = true; // cells may have run before this view was created
  let isVisible = false;
  let playback = null;
  let tooltipTarget = null;

  function sendChanges(changes) {
    pendingChanges = "example" in changes ? changes : { ...pendingChanges, ...changes };
    if (isBusy) return;
    model.send(pendingChanges);
    [pendingChanges, isBusy, isStale] = [null, true, false];
    form.ariaBusy = "true";
  }

  // Inputs keep their typed values until the kernel has received every pending change.
  function flushOrSyncInputs() {
    if (pendingChanges) return sendChanges({});
    form.ariaBusy = "false";
    for (const input of form.querySelectorAll("input")) {
      if (input.type === "radio") input.checked = input.defaultChecked;
      else if (input.value !== input.defaultValue) input.value = input.defaultValue;
    }
  }

  function renderTree() {
    patchChildren(page, [viewState.get("tree")]);
    page.querySelectorAll("[data-columns]").forEach(assignTabStop);
    if (playback) playback.button.textContent = "Pause";
    showTooltip(tooltipTarget);
    flushOrSyncInputs();
  }

  function showTooltip(target) {
    tooltipTarget = target?.closest(`[data-columns] ${FOCUSABLE}`);
    const text = tooltipTarget?.getAttribute("aria-label");
    tooltip.hidden = !text || text === tooltipTarget.textContent;
    if (tooltip.hidden) return;
    tooltip.textContent = text;
    const formRect = form.getBoundingClientRect();
    const targetRect = tooltipTarget.getBoundingClientRect();
    const left = targetRect.left - formRect.left + (targetRect.width - tooltip.offsetWidth) / 2;
    const maxLeft = formRect.width - tooltip.offsetWidth - 4;
    tooltip.style.left = `${Math.max(4, Math.min(left, maxLeft))}px`;
    tooltip.style.top = `${targetRect.top - formRect.top - tooltip.offsetHeight - 6}px`;
  }

  function setStep(slider, value) {
    slider.value = value;
    sendChanges({ [slider.name]: slider.value });
  }

  function pausePlayback() {
    if (!playback) return;
    clearInterval(playback.timer);
    playback.button.textContent = "Play";
    playback = null;
  }

  function startPlayback(button, slider) {
    const advanceStep = () => {
      setStep(slider, slider.value === slider.max ? 0 : slider.valueAsNumber + 1);
      if (slider.value === slider.max) pausePlayback();
    };
    playback = { button, timer: setInterval(() => isBusy || advanceStep(), PLAY_INTERVAL_MS) };
    advanceStep();
  }

  function refreshIfStale() {
    if (isStale && isVisible) sendChanges({});
  }

  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target }) => {
    pausePlayback();
    sendChanges({ [target.name]: target.value });
  };
  form.onclick = ({ target }) => {
    const control = target.closest("[data-set], [data-step], [data-play]");
    if (!control) return;
    const slider = control.parentNode.querySelector("input");
    const wasPlaying = playback;
    pausePlayback();
    const { set, step } = control.dataset;
    if (set) sendChanges(JSON.parse(set));
    else if (step) setStep(slider, slider.valueAsNumber + Number(step));
    else if (!wasPlaying) startPlayback(control, slider);
  };
  form.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || (event.shiftKey && event.key === "Enter")) return;
    // JupyterLab would handle the arrow keys, and X would cut the cell.
    event.stopPropagation();
    // Enter in a field would press the form's first button.
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
    if (event.key === "Escape") showTooltip(null);
    handleNavigationKey(event);
  };
  form.onpointerover = ({ target }) => showTooltip(target);
  form.onpointerleave = () => showTooltip(null);
  form.addEventListener("focusin", ({ target }) => showTooltip(target));
  form.addEventListener("focusout", () => showTooltip(null));

  const observer = new IntersectionObserver((entries) => {
    isVisible = entries.at(-1).isIntersecting;
    refreshIfStale();
  });
  observer.observe(form);
  const listeners = {
    "change:cell_run_count": () => {
      isStale = true;
      refreshIfStale();
    },
    "change:reply_count": () => {
      isBusy = false;
      renderTree();
    },
  };
  viewState.on(listeners);
  renderTree();
  return () => {
    pausePlayback();
    observer.disconnect();
    viewState.off(listeners);
  };
}

export default { render };
