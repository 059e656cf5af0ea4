// The page's end of the socket that session.py answers.

export class Kernel {
  #socket;
  #running = null;
  #count = 0;
  #restarting = false;

  // `on` has the callbacks hello(edits), dead(), restarted(), problem(text) and closed().
  constructor(chapter, on) {
    this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/_live/session/${chapter}`);
    this.#socket.onclose = () => {
      this.#finish(false);
      on.closed();
    };
    this.#socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      if (message.event === "hello") on.hello(message.edits);
      else if (message.event === "problem") on.problem(message.text);
      else if (message.event === "restarted") {
        this.#restarting = false;
        on.restarted();
      } else if (this.#restarting) return; // The last words of the old kernel.
      else if (message.event === "output") this.#running?.show(message);
      else if (message.event === "done" && message.id === this.#count) this.#finish(message.ok);
      else if (message.event === "dead") {
        this.#finish(false);
        on.dead();
      }
    };
  }

  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  #finish(ok) {
    this.#running?.resolve(ok);
    this.#running = null;
  }

  // Resolves to whether the code ran without an error. One call at a time.
  run(code, show) {
    return new Promise((resolve) => {
      this.#running = { resolve, show };
      this.#send({ action: "run", code, id: ++this.#count });
    });
  }

  save(key, source) {
    this.#send({ action: "save", key, source });
  }

  interrupt() {
    this.#send({ action: "interrupt" });
  }

  restart() {
    this.#restarting = true;
    this.#finish(false);
    this.#send({ action: "restart" });
  }
}
