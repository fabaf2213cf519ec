// node bench/webrtc.mjs, after a build. It reads /proc, so it needs Linux.
// What a WebRTC call costs the server and its media process, beside a call on the socket, and whether either grows over
// 500 calls. The model echoes the caller, and all audio is logged to JSONL.
import { fork } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync } from "node:fs"
import { createServer } from "node:http"
import { setTimeout as sleep } from "node:timers/promises"
import { load } from "./project.mjs"
import { printTable, spread, tempFolder } from "./rig.mjs"

const serve = async (directory) => {
  const { Effect, Layer } = await load("effect")
  const { HttpRouter } = await load("effect/http")
  const { NodeHttpServer } = await load("@effect/platform-node")
  const { Harness, Session, VoiceProvider } = await load("effect-duplex")
  const { Chunker } = await load("effect-duplex/audio")
  const { BridgeRoutes, NodePlatform } = await load("effect-duplex/node")
  const { JsonlStore } = await load("effect-duplex/stores")
  const echo = Layer.succeed(VoiceProvider, {
    id: "echo",
    inputSampleRate: 24_000,
    capabilities: {
      continuousInputDuringOutput: true,
      modelManagedFloor: true,
      supportsToolCalls: false,
      supportsAsyncContext: false,
      supportsPlayoutAcknowledgements: false,
      inputCadence: "on-demand",
      outputLifecycle: "continuous"
    },
    connect: (_, { emit, emitAudio }) =>
      Effect.sync(() => {
        const stream = new Chunker("echo", { sampleRate: 24_000, channels: 1 })
        emit({ type: "provider.ready", model: "echo" })
        return {
          sendAudio: (pcm) => emitAudio(stream.push(new Uint8Array(pcm))),
          send: () => Effect.void,
          close: (reason) => Effect.sync(() => emit({ type: "provider.closed", reason, kind: "final" }))
        }
      })
  })
  const http = createServer()
  const route = BridgeRoutes.voice({
    authorize: () => Effect.succeed(true),
    limits: { maxCallsPerAddress: Infinity },
    start: () => Session.start(),
    webRtc: true
  })
  const app = HttpRouter.serve(route, { disableLogger: true, disableListenLog: true }).pipe(
    Layer.provide([Harness.layer(), echo, NodeHttpServer.layer(() => http, { host: "127.0.0.1", port: 0 })]),
    Layer.provide(Layer.provide(JsonlStore.layer({ directory }), NodePlatform.layer))
  )
  const ready = Effect.sync(() => process.send(http.address().port))
  Effect.runFork(Effect.provide(Effect.andThen(ready, Effect.never), app))
  process.on("disconnect", () => process.exit())
  process.on("message", () => {
    globalThis.gc()
    process.send(process.memoryUsage().heapUsed)
  })
}

const measure = async () => {
  const { default: wrtc } = await load("@roamhq/wrtc")
  const { default: WebSocket } = await load("ws")
  const { tone } = await load("effect-duplex/testkit")
  const server = fork(process.argv[1], [tempFolder()], { execArgv: ["--expose-gc"] })
  const [port] = await once(server, "message")
  const read = (id, file) => readFileSync(`/proc/${id}/${file}`, "utf8")
  const media = () => read(server.pid, `task/${server.pid}/children`).trim()
  const cpuMs = (id) =>
    readdirSync(`/proc/${id}/task`).reduce((sum, task) => sum + parseInt(read(id, `task/${task}/schedstat`)) / 1e6, 0)
  const rssMB = (id) => /VmRSS:\s+(\d+)/.exec(read(id, "status"))[1] / 1024
  const heapMB = async () => (server.send("heap"), (await once(server, "message"))[0] / 2 ** 20)

  const speech = new Int16Array(new Uint8Array(tone(20)).buffer)
  const speakers = new Set()
  let spokenUntil = performance.now()
  setInterval(() => {
    for (; spokenUntil < performance.now(); spokenUntil += 20) speakers.forEach((speak) => speak())
  }, 5)

  /** Each gives what ends the call, once the echo has been heard. */
  const dial = {
    async websocket() {
      const socket = new WebSocket(`ws://127.0.0.1:${port}/voice`)
      await once(socket, "open")
      socket.send('{"type":"start"}')
      const speak = () => socket.send(speech)
      speakers.add(speak)
      await new Promise((resolve) => socket.on("message", (_, isBinary) => isBinary && resolve()))
      return () => (speakers.delete(speak), socket.send('{"type":"stop"}'), once(socket, "close"))
    },
    async webrtc() {
      const peer = new wrtc.RTCPeerConnection()
      const source = new wrtc.nonstandard.RTCAudioSource()
      const track = source.createTrack()
      peer.addTrack(track)
      const channel = peer.createDataChannel("frames", { negotiated: true, id: 0 })
      channel.onopen = () => channel.send('{"type":"start"}')
      await peer.setLocalDescription(await peer.createOffer())
      const answer = await fetch(`http://127.0.0.1:${port}/voice`, { method: "POST", body: peer.localDescription.sdp })
      await peer.setRemoteDescription({ type: "answer", sdp: await answer.text() })
      const halves = [speech.slice(0, 240), speech.slice(240)]
      const speak = () => halves.forEach((samples) => source.onData({ samples, sampleRate: 24_000 }))
      speakers.add(speak)
      const sink = new wrtc.nonstandard.RTCAudioSink(peer.getReceivers()[0].track)
      await new Promise(
        (resolve) => (sink.ondata = ({ samples }) => samples.some((sample) => sample > 500) && resolve())
      )
      // The library may crash if it is closed from inside one of its own callbacks.
      await sleep(0)
      sink.stop()
      return async () => {
        speakers.delete(speak)
        channel.send('{"type":"stop"}')
        await new Promise((resolve) => (channel.onmessage = ({ data }) => data.includes('"closed"') && resolve()))
        await sleep(0)
        track.stop()
        peer.close()
      }
    }
  }
  const calls = 10
  const open = (transport) => Promise.all(Array.from({ length: calls }, dial[transport]))
  const close = (ends) => Promise.all(ends.map((end) => end()))

  const rounds = { webrtc: [], websocket: [] }
  for (let round = 0; round < 3; round++) {
    for (const [transport, results] of Object.entries(rounds)) {
      const [heapBefore, rssBefore] = [await heapMB(), rssMB(media())]
      const ends = await open(transport)
      await sleep(3000)
      const [from, ...before] = [performance.now(), cpuMs(server.pid), cpuMs(media())]
      await sleep(4000)
      const share = (id, index) => (cpuMs(id) - before[index]) / calls / ((performance.now() - from) / 1000)
      const [own, inMedia] = [server.pid, media()].map(share)
      const heap = (1024 * ((await heapMB()) - heapBefore)) / calls
      results.push({ own, inMedia, heap, rss: (rssMB(media()) - rssBefore) / calls })
      await close(ends)
    }
  }
  const column = (results, name, digits) =>
    spread(
      results.map((result) => result[name]),
      digits
    )
  printTable(
    [`${calls} calls`, "server's CPU, ms per call-second", "media process's", "server's heap, KB a call"],
    Object.entries(rounds).map(([name, all]) => [
      name,
      column(all, "own", 1),
      column(all, "inMedia", 1),
      column(all, "heap", 0)
    ])
  )
  console.log(`The first ${calls} calls added ${rounds.webrtc[0].rss.toFixed(1)} MB each to the media process.`)

  const [rows, firstProcess] = [[], media()]
  for (let done = calls; done <= 500; done += calls) {
    await close(await open("webrtc"))
    if (media() !== firstProcess) throw new Error("The media process was replaced")
    if (done % 100 !== 0) continue
    await sleep(2500)
    const files = readdirSync(`/proc/${media()}/fd`).length
    rows.push([done, (await heapMB()).toFixed(1), rssMB(server.pid).toFixed(0), rssMB(media()).toFixed(0), files])
  }
  printTable(
    ["calls opened and closed", "server's heap, MB", "server's RSS", "media process's RSS", "its open files"],
    rows
  )
  server.disconnect()
  await once(server, "exit")
  // The library aborts in an orderly exit.
  process.exit()
}

await (process.send ? serve(process.argv[2]) : measure())
