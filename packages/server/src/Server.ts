/**
 * The whole server for an agent: its channels, the console, access, health, metrics, draining, retention and hooks.
 */
import { Cause, Context, Effect, type FileSystem, Layer, ManagedRuntime, Scope } from "effect"
import type { Agent, EventStore, Harness, RealtimeSocket, Switchboard, VoiceProvider } from "effect-duplex"
import type { Channel } from "effect-duplex/bridge"
import type { Line } from "effect-duplex/phone"
import type { HttpClient } from "effect/http"
import type { WorkflowEngine } from "effect/workflow"
import type { HookServices } from "#common/hook"
import type { At, In, Item, Only, Out } from "#common/types"
import { messageOf } from "#common/text"
import { makeServer } from "./internal/makeServer.ts"
import type { AppServer, Options } from "./internal/options.ts"
import { ServerError } from "./ServerError.ts"

export type { AppServer, Options }

/** A server that is running. */
export class Server extends Context.Service<
  Server,
  {
    /** Where its console is, once the port is open. */
    readonly url: string
    /** In a fleet, its address there. */
    readonly node: string | undefined
  }
>()("effect-duplex/Server") {}

type Channels<O> = Item<At<O, "channels">>
type Layers<O> = At<O, "provider"> | At<O, "store"> | At<At<O, "fleet">, "database">

/** A hook that is written in place has no type yet when the compiler first checks the call. */
type Known<R> = unknown extends R ? never : R

/** What a server with these options gives. */
export type Provided<O> =
  | Server
  | Harness
  | Switchboard
  | EventStore
  | Out<At<O, "provider">>
  | Channel.Provided<Channels<O>>

/** What it has to be provided: a model and a store unless the options have them, and what is left of the agent's needs. */
export type Services<A, O> =
  | ([At<O, "store"> | At<O, "fleet">] extends [never] ? EventStore : never)
  | Exclude<
      | VoiceProvider
      | Known<Agent.Services<A>>
      | Known<In<Layers<O>>>
      | Known<Channel.Services<Channels<O>>>
      | Known<HookServices<At<At<O, "console">, "authorize">>>,
      | Provided<O>
      | Line
      | WorkflowEngine.WorkflowEngine
      | RealtimeSocket
      | FileSystem.FileSystem
      | HttpClient.HttpClient
      | Scope.Scope
    >

const startFailed = (cause: Cause.Cause<unknown>) => {
  const error = Cause.squash(cause)
  if (Cause.hasInterruptsOnly(cause)) return Effect.interrupt
  return Effect.fail(
    error instanceof ServerError
      ? error
      : new ServerError({ reason: { _tag: "StartFailed" }, message: messageOf(error), cause: error })
  )
}

/** Serves the agent for as long as the layer lives. When it is released, it drains first. */
export const layer = <const A extends Agent.Any, const O extends Options = {}>(
  agent: A & Only<A, Agent.Any>,
  options?: O & Options & Only<O, Options>
): Layer.Layer<Provided<O>, ServerError, Services<A, O>> =>
  Layer.effectContext(
    Effect.map(Effect.catchCause(makeServer(agent as never, options ?? {}), startFailed), ({ node, services, url }) =>
      Context.add(Context.omit(Scope.Scope)(services), Server, {
        node,
        get url() {
          return url()
        }
      })
    )
    // The signature has worked out what the parts need and give.
  ) as never

export interface Running<R> {
  readonly url: string
  /** Runs an Effect with the server's services, such as `Phone.dial(number)`. */
  readonly run: <A>(effect: Effect.Effect<A, unknown, R>) => Promise<A>
  /** Drains, and stops. An app's own server stays open. */
  readonly close: () => Promise<void>
}

/** `layer` for a program that is not written in Effect. It rejects with a `ServerError`. */
export const start = async <const A extends Agent.Any, const O extends Options>(
  agent: A & Only<A, Agent.Any>,
  options: O &
    Options &
    Only<O, Options> &
    ([Services<A, O>] extends [never] ? unknown : { readonly "needs a layer for": NoInfer<Services<A, O>> })
): Promise<Running<Provided<O>>> => {
  // The signature leaves nothing to provide.
  const runtime = ManagedRuntime.make(layer<A, O>(agent, options) as Layer.Layer<Provided<O>, ServerError>)
  const server = await runtime.runPromise(Effect.service(Server))
  return {
    get url() {
      return server.url
    },
    run: (effect) => runtime.runPromise(effect),
    close: () => runtime.dispose()
  }
}
