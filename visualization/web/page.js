// The browser keeps the clock: it asks for a step only once the last one is on the page, so Play skips none.
module.exports = {
  data() {
    return { sent: null, unanswered: [], search: "", justMoved: false, playing: false, plays: 0, mayPlay: false, asked: 0, askedAt: 0, scrubbed: null, editing: 1, drafts: {}, timer: null };
  },
  computed: {
    site() { return this.parsed(this.site_json); },
    lesson() { return this.parsed(this.lesson_json); },
    settings() { return this.parsed(this.settings_json); },
    boards() { return this.parsed(this.boards_json) || []; },
    pictures() { return this.parsed(this.pictures_json); },
    inspector() { return this.parsed(this.inspector_json); },
    status() { return this.parsed(this.status_json); },
    comparing() { return Boolean(this.settings) && this.settings.sides.length > 1; },
    side() { return this.comparing ? this.editing : 0; },
    headline() { return this.boards.length > 1 && this.boards[0].headline != this.boards[1].headline
      ? this.boards.map((board) => `${"AB"[board.side]}: ${board.headline}`).join(". ") : (this.boards[0] || {}).headline; },
    answers() {
      const { most, options } = this.status.move;
      return most !== null && most <= 40 ? [...Array(most + 1).keys()] : options;
    },
    stuck() { return this.status.is_last; },
    panels() {
      const all = this.boards.flatMap((board) => board.panels.map((panel, place) => ({ ...panel, place, side: board.side })));
      return all.sort((one, other) => one.place - other.place);
    },
  },
  watch: {
    status_json() { this.$nextTick(this.answered); },
    file_json(text) {
      const file = JSON.parse(text);
      if (!file) return;
      const url = URL.createObjectURL(new Blob([Uint8Array.from(atob(file.data), (letter) => letter.charCodeAt(0))]));
      Object.assign(document.createElement("a"), { href: url, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60000);
    },
  },
  mounted() {
    this.follow = () => this.open(this.embedded ? "" : location.hash);
    if (!this.embedded) window.addEventListener("hashchange", this.follow);
    this.follow();
    // A dropped connection loses what was on its way. The server does each action once, however often it is sent.
    this.resender = setInterval(() => this.unanswered.length && performance.now() - this.sentAt > 3000 && this.send(), 500);
  },
  destroyed() {
    clearTimeout(this.timer);
    clearInterval(this.resender);
    window.removeEventListener("hashchange", this.follow);
  },
  methods: {
    parsed(text) { return Object.freeze(JSON.parse(text)); },

    act_on(action, value) {
      clearTimeout(this.timer);
      this.unanswered.push({ do: action, value: value === undefined ? null : value, id: (this.sent = Math.random().toString(36)) });
      this.send();
    },
    send() {
      this.sentAt = performance.now();
      this.act(this.unanswered);
    },
    answered() {
      const status = this.status;
      if (!status || status.answers !== this.sent) return;
      this.unanswered = [];
      for (const name in this.drafts) if (this.drafts[name].sent) this.$delete(this.drafts, name);
      if (this.mayPlay && status.plays > this.plays) this.playing = true;
      this.plays = status.plays;
      if (this.scrubbed !== null && this.scrubbed != this.asked) return this.ask(this.scrubbed);
      [this.scrubbed, this.asked] = [null, status.wanted];
      if (!status.waiting && (this.stuck || !status.has_run)) this.playing = false;
      if (this.playing && !status.waiting) {
        const due = this.askedAt + 1000 * this.lesson.seconds_per_step - performance.now();
        this.timer = setTimeout(() => requestAnimationFrame(() => this.playing && this.sent == status.answers && this.ask(status.step + 1)), due);
      } else if (status.busy) {
        this.timer = setTimeout(() => this.act_on("poll"), status.waiting ? 100 : 400);
      }
      if (status.move && this.mayPlay && !this.playing) this.focusOn = this.focusOn || "answer";
      if (this.focusOn && this.$refs[this.focusOn]) this.$refs[this.focusOn].focus({ preventScroll: true });
      this.focusOn = null;
      if (!this.embedded) this.remember(status.address);
    },

    ask(step) {
      [this.asked, this.askedAt] = [step, performance.now()];
      this.act_on("seek", step);
    },
    play() {
      // Until the last action is answered, the step on screen may be of the run before. The answer goes on from there.
      const isIdle = this.status.answers === this.sent;
      this.playing = !(isIdle && this.stuck);
      if (isIdle && this.playing) this.ask(this.status.step + 1);
    },
    stop() { this.playing = this.mayPlay = false; },
    pause() { this.change("pause"); },
    scrub(step) {
      this.stop();
      this.scrubbed = step;
      if (this.status.answers === this.sent) this.ask(step);
    },
    change(action, value) {
      this.stop();
      [this.scrubbed, this.askedAt] = [null, performance.now()];
      this.mayPlay = ["experiment", "retry", "move"].includes(action);
      this.act_on(action, value);
    },
    // By the second half of a double click, the next question or another button can be under the pointer.
    move(answer, event) {
      if (this.justMoved || event.detail > 1) return;
      this.justMoved = true;
      setTimeout(() => (this.justMoved = false), 500);
      this.change("move", { answer, after: this.status.move.after });
    },
    experiment(number) {
      this.change("experiment", number);
      if (this.$refs.main.getBoundingClientRect().top < (window.innerWidth < 900 ? 0 : -200)) this.$refs.main.scrollIntoView();
    },

    shown(control) { return (this.drafts[this.side + control.name] || control).value; },
    draft(control, value, sent) { this.$set(this.drafts, this.side + control.name, { value: String(value), sent }); },
    set(control, text) {
      this.draft(control, text, true);
      // A comparison may have begun that is not on screen yet. Where there is none, the server takes B to mean A.
      this.change("set", { name: control.name, text, side: this.editing });
    },

    isChosen(panel, agent) { return Boolean(this.inspector) && this.inspector.agent === agent && this.inspector.side == panel.side; },
    inspect(panel, agent, event) {
      if (!agent) return;
      [this.cameFrom, this.focusOn, this.search] = [event.currentTarget, "inspector", ""];
      if (window.innerWidth < 900 && this.$refs.main.getBoundingClientRect().top > 0) this.$refs.main.scrollIntoView();
      this.act_on("inspect", [panel.side, agent]);
    },
    closeInspector() {
      if (!this.inspector) return;
      if (this.cameFrom) this.cameFrom.focus({ preventScroll: true });
      this.act_on("inspect", []);
    },

    // Each page's address is kept for the browser's tab, so that a change of page and a reload lose nothing.
    open(address) {
      this.drafts = {};
      this.change("open", address);
    },
    go(page) {
      const address = (page && sessionStorage.getItem("llmabm " + page)) || page;
      history.pushState(null, "", "#" + address);
      window.scrollTo(0, 0);
      this.focusOn = "main";
      this.open(address);
    },
    begin({ page, first }) {
      const isNew = [null, page].includes(sessionStorage.getItem("llmabm " + page));
      this.go(page);
      if (isNew && first) this.change("experiment", 0);
    },
    remember(address) {
      const page = this.site.pages.find((each) => each.page == this.site.page);
      document.title = page ? `${page.title}: llmabm` : "llmabm";
      sessionStorage.setItem("llmabm " + this.site.page, address);
      // Safari refuses more than a few changes of address a second. No move may wait, or a reload would lose it.
      const mayWait = this.playing && this.status.step % 4 && !address.includes("_moves");
      const endsGame = location.hash.includes("_moves") && !address.includes("_moves"); // The browser's Back returns to it.
      if (location.hash.slice(1) != address && !mayWait) history[endsGame ? "pushState" : "replaceState"](null, "", "#" + address);
    },

    {% include "drawing.js" %}
  },
};
