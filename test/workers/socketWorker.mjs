// Opens one socket for each test that dials it, does with it what the test says, and tells the test what happens.
// The request lasts as long as the test's own socket, so the end of a request never cleans up for the code under test.
import { Duration, Effect, Exit, Redacted, Scope } from "effect"
import { RealtimeSocket } from "effect-duplex"
import { WorkersPlatform } from "effect-duplex/workers"

const describe = (error) => error && { ...error.toJSON(), message: error.message, stack: error.stack }

const serve = (test) => {
  const tell = (what) => test.send(JSON.stringify(what))
  const scope = Scope.makeUnsafe()
  const listener = {
    // Long frames are told by their length.
    onMessage: (text) => tell({ heard: text.length > 1000 ? text.length : text }),
    onPong() {},
    onClose: (close) => tell({ closed: { ...close, error: describe(close.error) } })
  }
  let socket
  let connecting
  const commands = {
    connect({ apiKey, timeoutMs, url, ...rest }) {
      const handshakeTimeout = Duration.millis(timeoutMs)
      const request = { ...rest, url: Redacted.make(url), apiKey: apiKey && Redacted.make(apiKey), handshakeTimeout }
      connecting = RealtimeSocket.use((sockets) => sockets.connect(request, listener)).pipe(
        Effect.match({
          onSuccess: (opened) => tell({ opened: Object.keys((socket = opened)).toSorted() }),
          onFailure: (error) => tell({ failed: describe(error) })
        }),
        Scope.provide(scope),
        Effect.provide(WorkersPlatform.layer),
        Effect.runFork
      )
    },
    interrupt: () => connecting.interruptUnsafe(),
    release: () => Effect.runPromise(Scope.close(scope, Exit.void)),
    sleep: (ms) => Effect.runPromise(Effect.sleep(ms)),
    send: (text) => socket.send(text),
    sendBinary: (bytes) => socket.sendBinary(Uint8Array.from(bytes).subarray(1)),
    close: (code, reason) => socket.close(code, reason),
    terminate: () => socket.terminate()
  }
  test.addEventListener("message", async ({ data }) => {
    const [name, ...values] = JSON.parse(data)
    await commands[name](...values)
    if (name !== "connect") tell({ done: name })
  })
  test.accept()
}

export default {
  fetch() {
    const [webSocket, test] = Object.values(new WebSocketPair())
    serve(test)
    return new Response(null, { status: 101, webSocket })
  }
}
