<template>
  <div class="board">
    <div class="panels" :class="{ split: panels.some((panel) => panel.large), few: panels.length < 3 }">
      <section v-for="(panel, place) in panels" :key="place" class="panel" :class="[panel.kind, { large: panel.large }]">
        <h3>{{ panel.title }}</h3>
        <img v-if="panel.kind == 'chart'" :src="panel.url" :alt="panel.title" />
        <template v-if="panel.kind == 'scene'">
          <svg :viewBox="`0 0 ${panel.size[0]} ${panel.size[1]}`" role="group" :aria-label="panel.title">
            <g shape-rendering="crispEdges">
              <rect v-for="([x, y, width, height, fill], i) in panel.ground" :key="i" v-bind="{ x, y, width, height, fill }" />
            </g>
            <line v-for="([x1, y1, x2, y2], i) in panel.ties" :key="'t' + i" v-bind="{ x1, y1, x2, y2 }" />
            <text v-for="([x, y, words], i) in panel.signs" :key="'s' + i" class="sign" v-bind="{ x, y }"
              :font-size="panel.radius * 1.05">{{ words }}</text>
            <g v-for="([agent, x, y, fill, mark, label, above], i) in panel.dots" :key="'d' + (agent || -i)" class="dot"
              :class="{ agent: agent, chosen: agent && agent == chosen }" :style="{ transform: `translate(${x}px, ${y}px)` }"
              :tabindex="agent ? 0 : null" @click="agent && choose(agent)" @keydown.enter="choose(agent)">
              <circle :r="panel.radius" :fill="fill" />
              <text class="mark" :font-size="panel.radius * (mark.length > 2 ? 0.8 : 1.2)">{{ mark }}</text>
              <text class="label" :y="panel.radius * (above ? -1.7 : 1.7)" :font-size="Math.min(panel.radius * 1.6, panel.size[0] / 36)">{{ label }}</text>
            </g>
          </svg>
          <p class="legend">
            <span v-for="(color, name) in panel.legend" :key="name"><i :style="{ background: color }"></i>{{ name }}</span>
          </p>
        </template>
        <div v-if="panel.kind == 'transcript'" class="lines">
          <p v-if="!panel.lines.length" class="quiet">Nothing yet.</p>
          <p v-for="([agent, speaker, words], i) in panel.lines" :key="i" :class="{ agent: agent, chosen: agent && agent == chosen }"
            @click="agent && choose(agent)"><b>{{ speaker }}</b> {{ words }}</p>
        </div>
      </section>
    </div>

    <aside v-if="agent" class="inspector">
      <h2>{{ agent.name }} <button aria-label="Close the inspector" @click="choose(0)">×</button></h2>
      <p class="persona">{{ agent.persona }}</p>
      <details v-if="agent.interview" open>
        <summary>Interview, at the latest step</summary>
        <p v-for="([question, answer], i) in agent.interview.answers" :key="i" class="answer"><b>{{ question }}</b> {{ answer }}</p>
        <button v-for="question in agent.interview.questions" :key="question" class="suggested" @click="ask(question)">{{ question }}</button>
        <input placeholder="Ask a question, and press Enter" aria-label="Question" maxlength="500"
          @keydown.enter="ask($event.target.value); $event.target.value = ''" />
      </details>
      <details v-for="list in agent.lists" :key="list.title" :open="['Plan', 'Actions'].includes(list.title)">
        <summary>{{ list.title }}</summary>
        <p v-for="([name, text], i) in list.rows" :key="i"><b>{{ name }}</b> {{ text }}</p>
      </details>
      <p v-if="!agent.calls.length" class="quiet">It has asked no LLM.</p>
      <details v-for="(call, i) in agent.calls" :key="'c' + i" class="call" :open="i == 0">
        <summary>{{ call.title }}</summary>
        <p v-for="([role, text], j) in call.turns" :key="j" class="turn"><b>{{ role }}</b> {{ text }}</p>
        <p v-if="call.chances.length" class="quiet">The LLM's own chances, at temperature 1:</p>
        <p v-for="[option, chance] in call.chances" :key="'o' + option" class="chance">
          <span>{{ option }}</span><meter :value="chance"></meter><span>{{ (100 * chance).toFixed(1) }}%</span>
        </p>
      </details>
    </aside>
  </div>
</template>

<style>
.board { display: flex; gap: 10px; height: calc(100vh - 128px); min-height: 460px; color: #1c1c1c; }
.board p { margin: 0 0 6px; overflow-wrap: anywhere; }
.board .panels { flex: 1; min-width: 0; display: grid; gap: 10px; overflow-y: auto;
  grid-template-columns: 1fr 1fr; grid-auto-rows: calc(50% - 5px); }
.board .panels.split { grid-template-columns: 3fr 2fr; }
.board .large, .board .few .panel { grid-row: span 2; }
.board .panels:has(.scene.large) { grid-template: 2fr 1fr / 4fr 5fr 2fr; }
.board .scene.large { grid-area: 1 / 1 / 2 / 4; }
.board .panel, .board .inspector { min-width: 0; min-height: 0; background: white; border: 1px solid #d9d9d9; border-radius: 6px; padding: 6px 12px; }
.board .panel { display: flex; flex-direction: column; }
.board h3 { font-size: 16px; font-weight: 500; }
.board img, .board svg, .board .lines { flex: 1; min-height: 0; width: 100%; object-fit: contain; }
.board .lines { overflow-y: auto; font-size: 15px; padding-top: 4px; white-space: pre-line; }
.board .lines .chosen { background: #fff3c4; }
.board line { stroke: #b5b5b5; stroke-width: 1px; vector-effect: non-scaling-stroke; }
.board text { text-anchor: middle; dominant-baseline: central; pointer-events: none; }
.board .mark { fill: white; font-weight: 700; }
.board .label, .board .sign { paint-order: stroke; stroke-width: 0.25em; stroke-linejoin: round; }
.board .label { stroke: white; font-weight: 500; }
.board .sign { fill: white; stroke: #6b5d50; }
.board .dot { transition: transform 0.4s; outline: none; }
.board circle { stroke: white; stroke-width: 1px; vector-effect: non-scaling-stroke; }
.board .agent { cursor: pointer; }
.board .chosen circle, .board .agent:hover circle, .board .agent:focus-visible circle { stroke: black; stroke-width: 3px; }
.board .legend { margin: 0; text-align: center; font-size: 14px; }
.board .legend span { margin: 0 6px; white-space: nowrap; display: inline-block; }
.board .legend i { display: inline-block; width: 11px; height: 11px; border-radius: 50%; margin-right: 4px; }
.board .inspector { flex: 0 0 330px; overflow-y: auto; font-size: 14px; }
.board h2 { display: flex; justify-content: space-between; font-size: 19px; }
.board summary { cursor: pointer; padding: 4px 0; border-top: 1px solid #e5e5e5; font-weight: 500; }
.board .turn { white-space: pre-wrap; }
.board .quiet { color: #666; }
.board .chance { display: grid; grid-template-columns: 2fr 3fr 3.5em; gap: 6px; margin: 0; align-items: center; }
.board meter { width: 100%; filter: hue-rotate(95deg); }
.board input, .board .suggested { width: 100%; margin-bottom: 6px; padding: 4px 8px; border: 1px solid #aaa; border-radius: 4px; text-align: left; }
.board .suggested { color: #0072b2; }
</style>
