// A page that is opened as a file may not start a Worker, so the search's script runs in a hidden frame there.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    #started;

    constructor(url) {
      super();
      const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { hidden: true }));
      this.#started = new Promise((resolve) => {
        frame.onload = () => {
          frame.contentWindow.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
          resolve(frame.contentWindow);
        };
      });
      frame.srcdoc = `<script src="${new URL(url, location.href)}"></script>`;
    }

    postMessage(data) {
      this.#started.then((scope) => scope.dispatchEvent(new MessageEvent("message", { data })));
    }
  };
}
