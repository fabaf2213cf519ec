// What must compile against the installed package, and what must not. It is never run.
import { Context, Effect, type Layer, type Scope, Stream } from "effect"
import {
  Agent,
  FailureMessage,
  Guardrail,
  type Harness,
  HoldSound,
  IdlePolicy,
  Plugin,
  Session,
  type TextToSpeech,
  Tool,
  type VoiceProvider
} from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { Fold, Messages } from "effect-duplex/history"
import { BridgeRoutes } from "effect-duplex/node"
import { type Carrier, Line, Phone } from "effect-duplex/phone"
import type { SessionEvent, VisibleEvent } from "effect-duplex/protocol"
import { Browser, Server } from "effect-duplex/server"
import { MemoryStore } from "effect-duplex/stores"
import { z } from "zod"

class Crm extends Context.Service<Crm, { readonly note: Effect.Effect<void> }>()("Crm") {}
class Diary extends Context.Service<Diary, { readonly open: Effect.Effect<Session.Session> }>()("Diary") {}
declare const session: Session.Session, names: Array<string>, name: string, unnamed: Tool.Tool
declare const visible: Array<VisibleEvent>, records: Array<SessionEvent>
declare const needs: <R>() => (effect: Effect.Effect<unknown, unknown, R>) => void

const book = Tool.make("book", { description: "", handler: () => Effect.void })
const refund = Tool.make("refund", { description: "", handler: () => Crm.use((crm) => crm.note) })
const cancel = Tool.make("cancel", { description: "", handler: () => Effect.void })
const tools = [book, cancel]

export const toolNames = [
  Session.start({ tools: [book, refund], activeTools: ["book", "refund"] }),
  Session.start({ tools, activeTools: ["cancel"] }),
  Session.start({ tools, activeTools: names }),
  Session.start({ tools, activeTools: [book.name, name] }),
  Session.start({ tools: [book, unnamed], activeTools: ["any"] }),
  Session.start({ tools, activeTools: [] }),
  // @ts-expect-error
  Session.start({ tools: [book, refund], activeTools: ["book", "refnud"] }),
  // @ts-expect-error
  Session.resume("a", { tools, activeTools: ["cancle"] })
]
export const anyOptions: Session.Options<ReadonlyArray<Tool.Tool>, never> = {} as Session.Options<typeof tools, never>

const hooks = { start: () => Diary.use((diary) => diary.open), onStarted: () => Crm.use((crm) => crm.note) }
needs<Harness | Scope.Scope | Diary | Crm>()(Bridge.make(hooks))
// @ts-expect-error
needs<Harness | Scope.Scope | Diary>()(Bridge.make(hooks))
const route = BridgeRoutes.voice({ ...hooks, authorize: () => Effect.succeed(1), onStarted: (each) => each.say("Hi") })
// @ts-expect-error
BridgeRoutes.voice({ ...hooks, authorize: () => Effect.void })
export const routeNeeds: [Diary | TextToSpeech] extends [Layer.Services<typeof route>] ? true : false = true

// @ts-expect-error
needs<never>()(session.say("Hello"))
// @ts-expect-error
needs<Scope.Scope>()(HoldSound.attach(session, { filler: "One moment" }))
needs<Scope.Scope>()(HoldSound.attach(session, { sound: { data: new Uint8Array(2), sampleRate: 8000 } }))

export const messages: Array<ReadonlyArray<Messages.Message>> = [visible, records].map((events) =>
  Fold.over(Messages.make, events)
)
export const folding = Fold.run(Messages.make, Stream.fromArray(visible))
export const asFold: Fold.Fold<ReadonlyArray<Messages.Message>> = Messages.make()

declare const built: <R>() => (layer: Layer.Layer<Phone, unknown, R>) => void
const press = Tool.make("press", { description: "", handler: () => Line.use((line) => line.sendKeys("1")) })
const desk = Phone.layer({
  agent: () => Effect.succeed({ tools: [press, refund] }),
  onStarted: () => Phone.dial("+15550100")
})
built<Carrier | Harness | VoiceProvider | Crm>()(desk)
// @ts-expect-error
built<Carrier | Harness | VoiceProvider>()(desk)

const parameters = z.object({ order: z.string(), count: z.number().default(1) })
Tool.make("find", { description: "", parameters, handler: async ({ count, order }) => order.repeat(count) })
// @ts-expect-error
Tool.make("find", { description: "", parameters, handler: async ({ order }) => order.toFixed() })

declare const crm: Layer.Layer<Crm>, provider: Layer.Layer<VoiceProvider>
const noting = Plugin.make("noting", { attach: () => Crm.use(({ note }) => note) })
const plain = Agent.make({
  tools: [book],
  plugins: [Guardrail.make({ name: "", check: async () => Guardrail.pass }), IdlePolicy.make()],
  forCall: async ({ from }) => ({ instructions: from })
})
const places = { provider, store: MemoryStore.layer }
export const servers = [
  Server.start(plain, { ...places, channels: [Browser.channel({ authorize: async () => true })] }),
  Server.start(Agent.make({ plugins: [noting], tools: [refund, press], layer: crm }), places),
  // @ts-expect-error
  Server.start(Agent.make({ plugins: [noting] }), places),
  // @ts-expect-error
  Server.start(Agent.make({ forCall: () => ({ tools: [refund] }) }), places),
  // @ts-expect-error
  Server.start(Agent.make({ plugins: [IdlePolicy.make({ prompt: (each) => each.say("Hello?") })] }), places),
  Server.start({ forCall: ({ from }) => ({ instructions: from }), onStarted: (each) => each.requestTurn() }, places),
  Server.start(plain, { ...places, console: { authorize: async ({ cookies }) => cookies.staff === "1" && {} } }),
  Server.start(plain, {} as Server.Options),
  // @ts-expect-error
  Server.start({ instructions: "", voic: "" }, places),
  // @ts-expect-error
  Server.start(plain, { ...places, prot: 1 }),
  // @ts-expect-error
  Server.start(plain, { provider })
]
// @ts-expect-error
Agent.make({ instruction: "Be brief." })
// @ts-expect-error
Agent.make({ forCall: () => "Be brief." })
Plugin.make("forks", { attach: (_, { fork }) => fork(async ({ signal }) => signal.aborted) })
// @ts-expect-error
Plugin.make("misspelt", { onEvent() {}, onFailur: "skip" })

const noted = () => Crm.use(({ note }) => note)
// @ts-expect-error
built<Carrier | Harness | VoiceProvider>()(Phone.layer({ agent: {}, onSession: noted }))
// @ts-expect-error
needs<Scope.Scope>()(FailureMessage.attach(session, { onFailure: noted }))
needs<Scope.Scope | Crm>()(FailureMessage.attach(session, { onFailure: noted }))
needs<Scope.Scope>()(IdlePolicy.attach(session, { prompt: async (each, { run }) => await run(each.requestTurn()) }))
