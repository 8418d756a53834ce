// Keyboard shortcuts, the grading form, and prefetching of the next answer.
// Every page works without this script, because its links and forms are standard HTML.

const $ = (selector, root = document) => root.querySelector(selector);
const TEXT_FIELD_SELECTOR = "textarea, select, input:not([type=checkbox])";
const HANDLES_ENTER_SELECTOR = "a, button, summary";
const SHORTCUTS_STORAGE_KEY = "bigrade-keys";
const DRAFT_STORAGE_KEY = "bigrade-draft";

let prefetchedPage = null; // a promise of the next answer's document
let isSigningIn = false;
let isRequestPending = false; // blocks shortcuts, so that no key grades an answer before it is shown

// Shortcuts. Each is bound only by its element's aria-keyshortcuts attribute.

const shortcutsToggle = $("#shortcuts-enabled") ?? {}; // the student's page has no shortcuts
shortcutsToggle.checked = localStorage.getItem(SHORTCUTS_STORAGE_KEY) !== "off";
shortcutsToggle.onchange = () => localStorage.setItem(SHORTCUTS_STORAGE_KEY, shortcutsToggle.checked ? "on" : "off");

function getShortcutName(event) {
  if (event.key === "Enter") return event.ctrlKey || event.metaKey ? "Control+Enter" : "Enter";
  if (event.metaKey || event.ctrlKey !== event.altKey) return null; // Ctrl with Alt is AltGr
  const digit = event.code.match(/^Digit(\d)$/); // the physical key, in any keyboard layout
  if (digit && !event.getModifierState("AltGraph")) return (event.shiftKey ? "Shift+" : "") + digit[1];
  return event.key.toLowerCase();
}

document.addEventListener("keydown", (event) => {
  const name = getShortcutName(event);
  const isTyping = event.target.matches(TEXT_FIELD_SELECTOR);
  const isBlocked = event.repeat || isRequestPending;
  if (name === "escape" && isTyping) return event.target.blur();
  if (name === "Enter" && isBlocked && !event.target.matches("textarea")) return event.preventDefault();
  if (name !== "Control+Enter" && (isTyping || !shortcutsToggle.checked)) return;
  if (name === "Enter" && event.target.matches(HANDLES_ENTER_SELECTOR)) return;
  const target = name && $(`[aria-keyshortcuts~="${CSS.escape(name)}"]`);
  if (!target) return;
  event.preventDefault();
  if (isBlocked) return;
  if (!target.matches(TEXT_FIELD_SELECTOR)) return target.click();
  target.focus();
  if (/^[\d.,-]$/.test(name)) {
    target.value = name;
    updateTotal();
  } else if (target.matches("input")) target.select();
});

// The grading form

const isDirty = (field) =>
  field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;
const listFields = (form) => [...form.querySelectorAll("input:not([type=hidden]), textarea")];

function updateTotal() {
  const form = $("#grade-form");
  if (!form) return;
  const { maxScore, baseScore, autoScore } = form.dataset;
  const selectedItems = [...form.querySelectorAll("[name=item]:checked")];
  const sum = selectedItems.reduce((total, item) => total + Number(item.dataset.points), Number(baseScore));
  const total = Number(Math.min(Math.max(sum, 0), maxScore).toFixed(4));
  form.score.placeholder = selectedItems.length ? total : autoScore;
  const isFormDirty = listFields(form).some(isDirty);
  if (isFormDirty) $("#total").value = `${form.score.value || form.score.placeholder} of ${maxScore}`;
  const label = $("[data-dirty-label]", form);
  if (label) {
    label.dataset.cleanLabel ??= label.textContent;
    label.textContent = isFormDirty ? label.dataset.dirtyLabel : label.dataset.cleanLabel;
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.name === "item") target.form.score.value = ""; // a typed score would override the rubric
  updateTotal();
});

document.addEventListener("click", ({ target, detail: clickCount }) => {
  const button = target.closest("[data-score], [data-comment]");
  if (!button) return;
  const { score, comment } = button.form;
  if (button.dataset.score) score.value = Number(button.dataset.score);
  else if (!comment.value.includes(button.dataset.comment))
    comment.value = `${comment.value}\n\n${button.dataset.comment}`.trim();
  if (clickCount) button.blur(); // so that Enter saves after a mouse click
  updateTotal();
});

// Navigation without a reload

class SignedOutError extends Error {}

async function sendRequest(url, options = {}, accept = "text/html") {
  const headers = { Accept: accept, "X-XSRFToken": $("meta[name=xsrf]").content };
  const response = await fetch(url, { ...options, headers });
  if (response.status === 403) throw new SignedOutError();
  return response;
}

const parsePage = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

function showNotice(text, role = "status") {
  const notice = Object.assign(document.createElement("p"), { role });
  notice.className = `notice ${role === "status" ? "good" : "bad"}`;
  $(`main > [role=${role}]`)?.remove();
  $("main").prepend(notice);
  requestAnimationFrame(() => (notice.textContent = text)); // a live region is announced only on a change
}

function replaceContent(page, url) {
  for (const details of document.querySelectorAll("#prompt, #members")) {
    $(`#${details.id}`, page)?.toggleAttribute("open", details.open);
  }
  $("main > [role=alert]")?.remove();
  $("#review").replaceWith($("#review", page));
  document.title = page.title;
  if (url) {
    history.pushState(null, "", url);
    $("h1").tabIndex = -1;
    $("h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  initialisePage();
}

function initialisePage() {
  updateTotal();
  const url = $("[data-prefetch-url]")?.dataset.prefetchUrl;
  prefetchedPage = url && sendRequest(url).then(parsePage).catch(() => null);
}

async function saveAndAdvance(body) {
  const prefetched = await prefetchedPage; // first, so that its lease cannot replace that of the save
  const response = await sendRequest(location.href, { method: "POST", body }, "application/json, text/html");
  if (response.redirected) return showPage(await parsePage(response), response.url);
  if (!response.ok) return showRejection(await parsePage(response));
  const { address: url, notice, stamp: pageVersion, left: remainingText } = await response.json();
  const isCurrent = prefetched && $("[data-page-version]", prefetched)?.dataset.pageVersion === pageVersion;
  replaceContent(isCurrent ? prefetched : await parsePage(await sendRequest(url)), url);
  $("#remaining").textContent = remainingText;
  showNotice(notice);
}

function showPage(page, url) {
  if (!$("#review", page)) return location.assign(url);
  $("main").className = $("main", page).className;
  replaceContent(page, url);
  showNotice($("main > [role=status]", page)?.textContent ?? "");
}

function showRejection(page) {
  if (!$("#review", page)) return showNotice($("[role=alert]", page).textContent, "alert");
  replaceContent(page);
  const alert = Object.assign($("#review [role=alert]"), { tabIndex: -1 });
  alert.focus();
}

async function submitForm(body) {
  const response = await sendRequest(location.href, { method: "POST", body });
  const page = await parsePage(response);
  return response.ok ? showPage(page, response.url) : showRejection(page);
}

// A draft keeps a form's values in this tab while a reload signs its user in again.

const DRAFT_FIELD_SELECTOR = "input:not([name=_xsrf]), textarea, select";
const getDraftScope = () => `${$(".account span")?.textContent} ${location.pathname}`;
const getFieldKey = (field) => {
  const prefix = `${field.form.id} ${field.form.item_id?.value} ${field.name}`;
  return field.type === "checkbox" ? `${prefix} ${field.value}` : prefix;
};
const listDraftFields = () =>
  [...document.querySelectorAll("#grade-form, #rubric-editor form, form.stacked-form")].flatMap((form) => [
    ...form.querySelectorAll(DRAFT_FIELD_SELECTOR),
  ]);

function saveDraftAndReload() {
  const values = listDraftFields().map((field) => [getFieldKey(field), { value: field.value, checked: field.checked }]);
  sessionStorage.setItem(DRAFT_STORAGE_KEY, JSON.stringify({ scope: getDraftScope(), values }));
  isSigningIn = true;
  location.reload();
}

// Hidden fields are restored too, so that a change made in the meantime is still a conflict.
function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT_STORAGE_KEY));
  if (draft?.scope !== getDraftScope()) return;
  sessionStorage.removeItem(DRAFT_STORAGE_KEY);
  const values = new Map(draft.values);
  for (const field of listDraftFields()) {
    const key = getFieldKey(field);
    Object.assign(field, values.get(key));
    values.delete(key);
    if (field.type !== "hidden" && isDirty(field)) field.closest("details")?.toggleAttribute("open", true);
  }
  const orphanedTexts = [...values]
    .filter(([key, { value }]) => value && / (comment|reply|reason|text)$/.test(key))
    .map(([, { value }]) => `“${value}”`);
  const suffix = orphanedTexts.length ? ` The page no longer has a field for ${orphanedTexts.join(", ")}.` : "";
  showNotice(`You are signed in again, and nothing was saved. What you entered is still here: save it again.${suffix}`, "alert");
}

// Unsaved input is kept across a rubric edit, a change of member and a split.

function copyUnsavedInput(page, wasSplit = false) {
  const [oldForm, newForm] = [$("#grade-form"), $("#grade-form", page)];
  const serialiseDefaults = (form) => String(listFields(form).map((field) => [field.defaultValue, field.defaultChecked]));
  for (const field of newForm ? listFields(oldForm).filter(isDirty) : []) {
    const isSameField = (other) => other.name === field.name && (field.name !== "item" || other.value === field.value);
    const newField = listFields(newForm).find(isSameField);
    Object.assign(newField ?? {}, { value: field.value, checked: field.checked });
    newField?.closest("details")?.toggleAttribute("open", true);
    // Keep the old version, so that a concurrent save by another TA is still a conflict.
    if (!wasSplit || serialiseDefaults(oldForm) !== serialiseDefaults(newForm)) newForm.version.value = oldForm.version.value;
  }
}

async function submitRubricEditor(body) {
  const response = await sendRequest(location.href, { method: "POST", body });
  const page = await parsePage(response);
  copyUnsavedInput(page);
  if (!response.ok) return showRejection(page);
  $("#rubric-editor", page).open = true;
  showPage(page);
  $(body.get("do") === "add_item" ? "#new-item" : "#rubric-editor summary").focus();
}

async function showMember(url, body) {
  const response = await sendRequest(url, body && { method: "POST", body });
  const page = await parsePage(response);
  copyUnsavedInput(page, Boolean(body) && response.ok);
  return response.ok ? showPage(page, response.url) : showRejection(page);
}

// Runs `send` in place of the default action of `event`, unless another request is pending.
async function interceptEvent(event, send) {
  event.preventDefault();
  if (isRequestPending) return;
  isRequestPending = true;
  try {
    await send();
  } catch (error) {
    if (error instanceof SignedOutError) return saveDraftAndReload();
    showNotice("The course service did not answer. What you entered is still here: try again.", "alert");
  } finally {
    isRequestPending = false;
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  if (form.id === "grade-form") interceptEvent(event, () => saveAndAdvance(body));
  else if (form.closest("#rubric-editor")) interceptEvent(event, () => submitRubricEditor(body));
  else if (form.id === "member-navigation") interceptEvent(event, () => showMember(location.href, body));
  else if (form.matches(".stacked-form")) interceptEvent(event, () => submitForm(body));
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("#member-navigation a, #members a");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) interceptEvent(event, () => showMember(link.href));
});

addEventListener("beforeunload", (event) => {
  if (!isRequestPending && !isSigningIn && [...document.querySelectorAll("#review form textarea")].some(isDirty)) event.preventDefault();
});

addEventListener("popstate", () => location.hash || location.reload());

const copyDetectionLink = $("[data-pending]");
if (copyDetectionLink) {
  sendRequest(copyDetectionLink.href)
    .then(parsePage)
    .then((page) => $("#copy-matches").replaceWith($("#copy-matches", page)));
}

restoreDraft();
initialisePage();
