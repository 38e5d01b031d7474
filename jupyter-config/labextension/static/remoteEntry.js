// A module federation container, which is what JupyterLab expects of a prebuilt extension.
//
// Browsers cache this file for ever, so it only fetches the plugin from our server extension
// (ipy_consolelog/_ui/static/hosts/lab.js). Without that extension there is no plugin, and cells
// show the widget instead.

(() => {
  /** @type {Record<string, Record<string, {loaded?: unknown, get: () => Promise<() => any>}>>} */
  let shared;

  /** @param {string} name */
  async function load(name) {
    const versions = Object.values(shared[name]);
    const inUse = versions.find((version) => version.loaded) ?? versions[0];
    return (await inUse.get())();
  }

  async function fetchPlugins() {
    const { makeRequest, makeSettings } = (await load("@jupyterlab/services")).ServerConnection;
    const settings = makeSettings();
    // Jupyter's start-up waits for this request, so it needs a time-out.
    const init = { signal: AbortSignal.timeout(60_000) };
    const response = await makeRequest(`${settings.baseUrl}consolelog/lab-plugin`, init, settings);
    if (!response.ok) return [];
    const { script, style } = await response.json();
    document.head.appendChild(document.createElement("style")).textContent = style;
    const url = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const { createPlugins } = await import(url);
    URL.revokeObjectURL(url);
    return createPlugins(load);
  }

  const page = /** @type {{_JUPYTERLAB?: Record<string, unknown>}} */ (window);
  page._JUPYTERLAB ??= {};
  page._JUPYTERLAB["ipy-consolelog"] = {
    /** @param {typeof shared} scope */
    init(scope) {
      shared = scope;
    },
    async get() {
      const plugins = await fetchPlugins();
      return () => ({ __esModule: true, default: plugins });
    },
  };
})();
