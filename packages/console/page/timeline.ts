import WaveSurfer from "wavesurfer.js"
import Ruler from "wavesurfer.js/dist/plugins/timeline.esm.js"
import type { CallView } from "../src/internal/views.ts"
import { h, makeNoticeBoard, sync } from "./dom.ts"
import { clock } from "./format.ts"
import { laneNames, spansOf } from "./lanes.ts"

const maxPixelsPerSecond = 400

const levelsOf = (base64: string) => Float32Array.from(atob(base64), (byte) => (byte.charCodeAt(0) / 255) ** 0.7)

/** Both waveforms, the lanes under them, and playback. Audio is fetched only once it is played, a range at a time. */
export const makeTimeline = (sessionId: string, signal: AbortSignal, onTime: (ms: number) => void) => {
  const audio = h("audio", { preload: "none" })
  const container = h("div", {
    className: "wave",
    tabIndex: 0,
    role: "slider",
    ariaLabel: "Position",
    ariaValueMin: "0"
  })
  const lanes = h("div", { part: "lanes" })
  const play = h("button", "primary play", "Play")
  const time = h("span", "time")
  const zoom = h("input", { type: "range", min: "0", max: "100", value: "0", ariaLabel: "Zoom" })
  const problem = makeNoticeBoard()
  let surfer: WaveSurfer | undefined
  let lengthMs = 0
  let loadedMs = 0
  let atMs = 0
  /** Set if playback broke off, as it does when the server goes away. */
  let isBroken = false

  const create = () => {
    const colour = (name: string) => getComputedStyle(document.body).getPropertyValue(`--${name}`)
    const made = WaveSurfer.create({
      container,
      height: 64,
      barWidth: 2,
      barGap: 1,
      barRadius: 1,
      barMinHeight: 1,
      autoScroll: false,
      cursorColor: colour("text"),
      splitChannels: ["caller", "agent"].map((side) => ({ waveColor: colour(side), progressColor: colour(side) }))
    })
    made.getWrapper().append(lanes)
    made.registerPlugin(
      Ruler.create({ height: 18, secondaryLabelOpacity: 0.8, style: { color: colour("dim"), fontSize: "11px" } })
    )
    made.on("interaction", (second) => seek(second * 1000))
    return made
  }

  const moveTo = (ms: number) => {
    atMs = Math.max(0, Math.min(lengthMs, ms))
    surfer?.setTime(atMs / 1000)
    time.textContent = `${clock(atMs)} / ${clock(lengthMs)}`
    Object.assign(container, {
      ariaValueNow: String(Math.round(atMs)),
      ariaValueMax: String(lengthMs),
      ariaValueText: clock(atMs)
    })
  }

  const reveal = () => {
    if (surfer === undefined) return
    const x = (atMs / lengthMs) * surfer.getWrapper().clientWidth - surfer.getScroll()
    if (x < 0 || x > surfer.getWidth()) surfer.setScroll(surfer.getScroll() + x - surfer.getWidth() / 4)
    onTime(atMs)
  }

  const seek = (ms: number) => {
    moveTo(ms)
    reveal()
    if (!audio.paused) audio.currentTime = atMs / 1000
  }

  const tick = () => {
    if (audio.paused) return
    moveTo(audio.currentTime * 1000)
    reveal()
    requestAnimationFrame(tick)
  }

  const toggle = () => {
    if (!audio.paused || play.disabled) return audio.pause()
    // A live call's file is as long as the call was when playback began.
    if (loadedMs !== lengthMs) audio.src = `api/calls/${sessionId}/audio?ms=${(loadedMs = lengthMs)}`
    audio.currentTime = atMs >= lengthMs - 50 ? 0 : atMs / 1000
    recover()
    audio.play().catch((error) => error.name === "AbortError" || breakOff())
  }

  const stop = () => {
    audio.removeAttribute("src")
    audio.load()
    loadedMs = 0
    play.textContent = "Play"
  }

  const breakOff = () => {
    stop()
    isBroken = true
    problem.show("The audio could not be loaded. Press Play to try again.")
  }

  const recover = () => {
    if (isBroken) problem.show(undefined)
    isBroken = false
  }

  const applyZoom = () => {
    const fit = Math.min(maxPixelsPerSecond, (container.clientWidth * 1000) / lengthMs)
    surfer?.zoom(zoom.value === "0" ? 0 : fit * (maxPixelsPerSecond / fit) ** (Number(zoom.value) / 100))
    reveal()
  }

  audio.onplay = audio.onpause = () => {
    play.textContent = audio.paused ? "Play" : "Pause"
    tick()
  }
  audio.onerror = breakOff
  play.onclick = toggle
  zoom.oninput = applyZoom
  container.onkeydown = (event) => {
    const to = { ArrowLeft: atMs - 2000, ArrowRight: atMs + 2000, Home: 0, End: lengthMs }[event.key]
    if (to === undefined && event.key !== " ") return
    event.preventDefault()
    return to === undefined ? toggle() : seek(to)
  }
  signal.addEventListener("abort", () => {
    stop()
    surfer?.destroy()
  })

  const legend = Object.entries({ heard: "heard", unheard: "generated, not heard", cut: "interruption" }).map(
    ([kind, text]) => h("span", `key ${kind}`, text)
  )
  return {
    seek,
    stop,
    recover,
    /** The server has stopped answering, so what is not loaded yet will not come. */
    onAway: () => void (!audio.paused && audio.readyState < audio.HAVE_FUTURE_DATA && breakOff()),
    element: h(
      "section",
      { className: "panel", ariaLabel: "Timeline" },
      h("div", "controls", play, time, h("span", "legend", ...legend), h("label", "zoom", "Zoom", zoom)),
      h(
        "div",
        "tracks",
        h(
          "div",
          { className: "labels", ariaHidden: "true" },
          h("span", "caller", "Caller"),
          h("span", "agent", "Agent"),
          ...laneNames.map((name) => h("span", {}, name))
        ),
        container
      ),
      problem.element,
      audio
    ),

    async show(view: CallView) {
      lengthMs = Math.max(1, view.lengthMs)
      play.disabled = !view.hasAudio
      if (!view.hasAudio) {
        stop()
        problem.show(
          "This call has no audio: it was not kept, or was taken out. The waveforms show where there was sound.",
          ""
        )
      }
      const share = (ms: number) => `${(100 * ms) / lengthMs}%`
      const spans = spansOf(view)
        .toSorted((a, b) => a.lane - b.lane || a.startMs - b.startMs)
        .map(({ endMs, kind, label, lane, startMs }, index, all) => {
          // A short span's label may run on, up to the next in its lane.
          const next = all[index + 1]
          const roomMs = lane === 0 ? 0 : (next?.lane === lane ? next.startMs : lengthMs) - startMs
          const barMs = Math.min(endMs, lengthMs) - startMs
          const widthMs = Math.max(barMs, roomMs)
          return {
            part: `span ${kind}`,
            title: label,
            style: `left:${share(startMs)};width:${share(widthMs)};--lane:${lane};--bar:max(3px,${(100 * barMs) / (widthMs || 1)}%)`
          }
        })
      sync(lanes, spans, (span) => h("div", span, h("bdi", {}, span.title)))
      await (surfer ??= create()).load(
        "",
        view.peaks.map((peaks) => levelsOf(peaks || "AA")),
        lengthMs / 1000
      )
      moveTo(atMs)
    }
  }
}
