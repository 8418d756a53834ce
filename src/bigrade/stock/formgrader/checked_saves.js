// Replaces the saves of formgrader's submission page. Each row has one request in flight at a time,
// which carries the version that the previous one returned. A refused save keeps what was typed.
// `answerHashes` has the hash of the answer that this page shows, by row id.
function (answerHashes) {
  const savingViews = new Set();
  const queuedViews = new Set(); // edited again during their request
  const failedViews = new Set();
  const savedViews = new Set(); // not yet announced with the `sync` event
  let pendingUrl = null;

  const isGrade = (view) => view instanceof GradeUI;

  function readInputs(view) {
    if (!isGrade(view)) return { manual_comment: view.$comment.val() };
    const readNumber = ($input) => ($input[0].validity.badInput ? "that text" : $input.val() || null);
    return { manual_score: readNumber(view.$score), extra_credit: readNumber(view.$extra_credit) };
  }

  function saveView(view) {
    if (savingViews.has(view)) return void queuedViews.add(view);
    const { model } = view;
    savingViews.add(view);
    const attrs = { ...readInputs(view), version: model.get("version"), answer_hash: answerHashes[model.id] };
    Backbone.sync("update", model, { attrs, timeout: 150000 })
      .done((row) => {
        // Silent, as rendering would overwrite what was typed during the request.
        model.set(row, { silent: true });
        if (isGrade(view)) {
          view.$score.toggleClass("needs_manual_grade", row.needs_manual_grade);
          view.$mark_graded.toggle(row.needs_manual_grade && row.manual_score !== null);
        }
        clearFailure(view);
        savedViews.add(view);
      })
      .fail((response) => showFailure(view, response))
      .always(() => {
        savingViews.delete(view);
        if (queuedViews.delete(view)) saveView(view);
        if (!savingViews.size) announceSaves();
      });
  }

  function announceSaves() {
    // Formgrader's keyboard shortcuts leave the page on this event.
    if (failedViews.size) $(document).off("finished_saving");
    for (const view of savedViews) if (!failedViews.has(view)) view.model.trigger("sync");
    savedViews.clear();
    if (pendingUrl && !failedViews.size) window.location = pendingUrl;
    pendingUrl = null;
  }

  function clearFailure(view) {
    failedViews.delete(view);
    view.$alert?.remove();
  }

  function describeRow(view, row) {
    if (!isGrade(view)) return row.manual_comment ? `The comment is now:\n${row.manual_comment}` : "There is now no comment.";
    const parts = [row.manual_score === null ? "There is now no mark" : `The mark is now ${row.manual_score} / ${row.max_score}`];
    if (row.extra_credit) parts.push(`extra credit is ${row.extra_credit}`);
    if (row.auto_score !== null) parts.push(`the automatic score is ${row.auto_score} / ${row.max_score}`);
    return `${parts.join("; ")}.`;
  }

  function showFailure(view, response) {
    clearFailure(view);
    failedViews.add(view);
    view.$glyph.stop(true, true).hide();
    const $text = $("<p>").css({ "white-space": "pre-wrap", "overflow-wrap": "anywhere" });
    view.$alert = $('<div class="alert alert-danger" role="alert">').css({ margin: 8, clear: "both" }).append($text);
    const addButton = (label, onClick) =>
      $('<button type="button" class="btn btn-default btn-sm">').css("margin", "8px 8px 0 0").text(label).click(onClick).appendTo(view.$alert);
    const { message, current } = response.responseJSON ?? {};
    if (current && answerHashes[view.model.id] !== current.answer_hash) {
      $text.text("Not saved: the student's answer changed after this page was loaded. What you typed is still here.");
      addButton("Open the new answer in another tab", () => window.open(location.href));
    } else if (current) {
      $text.text(`Not saved: this changed after the page was loaded. ${describeRow(view, current)}`);
      addButton("Save mine over it", () => {
        if (isGrade(view)) {
          // A field that was not edited here takes the colleague's value.
          for (const [name, $input] of [["manual_score", view.$score], ["extra_credit", view.$extra_credit]]) {
            if ($input.val() === String(view.model.get(name) ?? "")) $input.val(current[name]);
          }
        }
        view.model.set(current, { silent: true });
        saveView(view);
      });
      addButton("Discard mine", () => {
        view.model.set(current, { silent: true });
        view.render();
        clearFailure(view);
      });
    } else {
      const cause = response.status === 403 ? "Sign in again in another tab." : "The server did not answer.";
      $text.text(`Not saved. ${(response.status !== 403 && message) || cause}`);
      if (response.status !== 400) addButton("Try again", () => saveView(view));
    }
    view.$el.children(isGrade(view) ? ".panel-heading" : ".panel-footer").after(view.$alert);
    view.$alert[0].scrollIntoView({ block: "nearest" });
  }

  GradeUI.prototype.save = CommentUI.prototype.save = function () {
    saveView(this);
  };
  GradeUI.prototype.assignFullCredit = function () {
    this.$score.val(this.model.get("max_score")).select().focus();
    saveView(this);
  };
  GradeUI.prototype.assignNoCredit = function () {
    this.$extra_credit.val(0);
    this.$score.val(0).select().focus();
    saveView(this);
  };

  $(document).on("click", "nav a[href]", (event) => {
    if (!savingViews.size) return;
    event.preventDefault();
    pendingUrl = event.currentTarget.href;
  });
  window.addEventListener("beforeunload", (event) => {
    if (savingViews.size || failedViews.size) event.preventDefault();
  });

  // Without MathJax, which comes from a CDN, formgrader fails before it binds its shortcuts and help.
  window.MathJax ??= { Hub: { Startup: { signal: { Interest: () => {} } } } };
}
