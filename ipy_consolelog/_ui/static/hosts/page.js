// Starts the standalone page at /consolelog, which page.html loads. hosts/lab.js lists all hosts.

import { addressOf, presentPlace } from "../runs/address.js";
import { LogsPage } from "../runs/runs-page.js";
import { Api } from "../shared/server-api.js";

function startPage() {
  const { baseUrl = "/", xsrf = "" } = document.body.dataset;
  // The server has set a cookie, so keep the token out of history.
  history.replaceState(null, "", addressOf(presentPlace()));
  const headers = { "X-XSRFToken": xsrf };
  new LogsPage(new Api(baseUrl, (url, init) => fetch(url, { ...init, headers })));
}

startPage();
