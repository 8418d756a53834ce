// Updates each progress bar from its job's record, and reloads the page when a job ends.

const POLL_INTERVAL_MS = 700;
const RETRY_INTERVAL_MS = 3000;
const headers = { "X-XSRFToken": document.querySelector("meta[name=xsrf]").content };

function renderProgress(element, job) {
  const bar = element.querySelector("progress");
  let text = job.phase || "Starting";
  if (job.total_count) {
    Object.assign(bar, { max: job.total_count, value: job.completed_count });
    text += `: ${job.completed_count} of ${job.total_count}`;
  } else {
    bar.removeAttribute("value");
  }
  element.querySelector("[role=status]").textContent = text;
}

async function pollJob(element) {
  const response = await fetch(element.dataset.jobUrl, { headers }).catch(() => null);
  if (!response || response.status >= 500) {
    element.querySelector("[role=status]").textContent = "The course service is not responding";
    return setTimeout(pollJob, RETRY_INTERVAL_MS, element);
  }
  // After a restart of the service the request is refused, and a reload signs in again.
  const job = response.ok ? await response.json() : null;
  if (job?.status !== "running") return location.reload();
  renderProgress(element, job);
  setTimeout(pollJob, POLL_INTERVAL_MS, element);
}

for (const element of document.querySelectorAll("[data-job-url]")) {
  setTimeout(pollJob, POLL_INTERVAL_MS, element);
}
