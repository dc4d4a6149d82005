// The browser keeps the clock: it asks for a step only once the last one is on the page, so Play skips none.
module.exports = {
  data() {
    return { sent: 0, playing: false, plays: 0, mayPlay: false, asked: 0, askedAt: 0, scrubbed: null, editing: 1, drafts: {}, timer: null };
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
  },
  destroyed() {
    clearTimeout(this.timer);
    window.removeEventListener("hashchange", this.follow);
  },
  methods: {
    parsed(text) { return Object.freeze(JSON.parse(text)); },

    act_on(action, value) {
      clearTimeout(this.timer);
      this.act({ do: action, value: value === undefined ? null : value, number: ++this.sent });
    },
    answered() {
      const status = this.status;
      if (!status || status.answers !== this.sent) return;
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
    seek(step) {
      this.stop();
      this.ask(step);
    },
    scrub(step) {
      const isIdle = this.status.answers === this.sent;
      this.scrubbed = step;
      isIdle ? this.seek(step) : this.stop();
    },
    change(action, value) {
      this.stop();
      [this.scrubbed, this.askedAt] = [null, performance.now()];
      this.mayPlay = ["experiment", "retry", "move"].includes(action);
      this.act_on(action, value);
    },
    move(amount) { if (this.status.answers === this.sent) this.change("move", amount); },
    experiment(number) {
      this.change("experiment", number);
      if (window.innerWidth < 900 || this.$refs.run.getBoundingClientRect().top < 0) this.$refs.run.scrollIntoView();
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
      [this.cameFrom, this.focusOn] = [event.currentTarget, "inspector"];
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
      // Safari refuses more than a few changes of address a second.
      if (location.hash.slice(1) != address && (!this.playing || this.status.step % 4 == 0)) history.replaceState(null, "", "#" + address);
    },

    across(share) { return +(52 + 338 * share).toFixed(1); },
    up(share) { return +(184 - 178 * share).toFixed(1); },
    points(curve, values) { return values.map((y, i) => (y === null || curve.x[i] === null ? null : [this.across(curve.x[i]), this.up(y)])); },
    line(curve) { return this.points(curve, curve.y).map((point, i, all) => (point ? (all[i - 1] ? "L" : "M") + point : "")).join(""); },
    band(curve) {
      const corners = [...this.points(curve, curve.low), ...this.points(curve, curve.high).reverse()].filter(Boolean);
      return corners.length ? `M${corners.join("L")}z` : "";
    },
    whiskers(curve) {
      const tops = this.points(curve, curve.high);
      return this.points(curve, curve.low).map((foot, i) => (foot && tops[i] ? `M${foot}L${tops[i]}` : "")).join("");
    },
    dashes(curve) { return { "--": "6 4", ":": "2 3" }[curve.line]; },
    marker(kind, x, y) {
      const shapes = { o: "m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0 -6.6 0", s: "m-3 -3h6v6h-6z", "^": "m0 -4.2l4 7h-8z", D: "m0 -4l4 4l-4 4l-4 -4z" };
      return shapes[kind] ? `M${x} ${y}${shapes[kind]}` : "";
    },
    markers(curve) { return this.points(curve, curve.y).map((point) => (point ? this.marker(curve.marker, ...point) : "")).join(""); },
  },
};
