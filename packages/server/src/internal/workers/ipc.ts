/**
 * Calls between the primary and a worker, over their IPC channel. They are started in the order in which they were sent.
 */
import type { ChildProcess } from "node:child_process"
import { Socket } from "node:net"
import { Data, Effect, Predicate } from "effect"

type Methods = Record<string, (...args: Array<never>) => Effect.Effect<unknown>>

type Message =
  | { readonly id: number; readonly method: string; readonly args: Array<never> }
  | { readonly id: number; readonly result: never }

/** The other process has exited. */
class Gone extends Data.TaggedError("Gone") {}

export type Ask<Theirs extends Methods> = <Name extends keyof Theirs & string>(
  method: Name,
  ...args: Parameters<Theirs[Name]>
) => Effect.Effect<Effect.Success<ReturnType<Theirs[Name]>>, Gone>

/** Answers the peer's calls with `own`, and gives the way to call the peer. A socket may be a call's only argument. */
export const connect = <Theirs extends Methods>(peer: ChildProcess | NodeJS.Process, own: Methods): Ask<Theirs> => {
  const waiting = new Map<number, (result: Effect.Effect<never, Gone>) => void>()
  let lastId = 0
  let isGone = !peer.connected
  // With a callback, a closed channel is not an `error` event.
  const send = (message: object, socket?: Socket) =>
    void (peer as ChildProcess).send(message, socket, { keepOpen: true }, () => {})

  peer.on("message", (given: unknown, socket: unknown) => {
    if (!Predicate.hasProperty(given, "id")) return
    const message = given as Message
    if ("result" in message) return waiting.get(message.id)?.(Effect.succeed(message.result))
    const answer = own[message.method]?.(...(socket ? [socket as never] : message.args))
    if (answer) Effect.runFork(Effect.map(answer, (result) => send({ id: message.id, result })))
  })
  for (const event of ["disconnect", "close"]) {
    peer.once(event, () => {
      isGone = true
      waiting.forEach((resume) => resume(Effect.fail(new Gone())))
    })
  }

  return (method, ...args) =>
    Effect.suspend(() => {
      if (isGone) return Effect.fail(new Gone())
      const id = ++lastId
      return Effect.ensuring(
        Effect.callback<never, Gone>((resume) => {
          waiting.set(id, resume)
          const [first]: ReadonlyArray<unknown> = args
          if (first instanceof Socket) send({ id, method, args: [] }, first)
          else send({ id, method, args })
        }),
        Effect.sync(() => waiting.delete(id))
      )
    })
}
