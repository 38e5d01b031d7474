// Starts the standalone page at /consolelog, which page.html loads. hosts/lab.js lists all hosts.

import { addressOf, currentPageState } from "../runs/address.js";
import { LogsPage } from "../runs/runs-page.js";
import { ServerApi } from "../shared/server-api.js";

function startPage() {
  const { baseUrl = "/", xsrf = "" } = document.body.dataset;
  // Remove the token from the URL and the history. The server has set a cookie in its place.
  history.replaceState(null, "", addressOf(currentPageState()));
  const headers = { "X-XSRFToken": xsrf };
  new LogsPage(new ServerApi(baseUrl, (url, init) => fetch(url, { ...init, headers })));
}

startPage();
