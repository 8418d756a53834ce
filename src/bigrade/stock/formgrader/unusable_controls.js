// Removes the controls that need a file browser or a terminal, and those that a TA may not use.
function (isInstructor) {
  window.linkTo = () => (_, link) => $("<span>").append($(link).contents())[0];
  $("[data-link]").each((_, link) => {
    $(link).replaceWith($("<span>").attr("class", link.className).append($(link).contents()));
  });
  $("a[href$='/terminals/1']").contents().unwrap();
  $("a[onclick^=createAssignmentModal]").closest("tr").remove();
  $("#collapseOne li").filter((_, item) => /create|assignment files|preview/.test(item.textContent)).remove();

  const hiddenColumns = ["Preview"];
  // Feedback is published for the whole class, so the button of one submission cannot work.
  if (location.pathname.includes("/manage_submissions/")) hiddenColumns.push("Release Feedback");
  if (!isInstructor) {
    hiddenColumns.push("Edit", "Edit Student", "Generate", "Release", "Collect", "Autograde");
    hiddenColumns.push("Generate Feedback", "Release Feedback");
    $("#accordion, table:has(#main-table) tfoot").remove();
  }
  $("table:has(#main-table) th").each((index, heading) => {
    if (hiddenColumns.includes(heading.textContent.trim())) {
      $("<style>").text(`table.table-hover tr > :nth-child(${index + 1}) { display: none }`).appendTo("head");
    }
  });
}
