import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { root } from "../support/files.ts"

const pagesIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `${folder}/${name}`)

export const guides = pagesIn("docs/guides")

export const pages = ["README.md", ...pagesIn("docs"), ...guides]

export const textOf = (page) => readFileSync(join(root, page), "utf8")

/** What the manual's fragments take for granted. */
const context = `
import { PgClient } from "@effect/sql-pg"
import { it } from "@effect/vitest"
import { Context, Effect, Layer, Option, Redacted, Schema, Stream } from "effect"
import { Agent, Budget, Consent, EventStore, FailureMessage, Guardrail, Harness, HoldSound, type HostSpeech, IdlePolicy, Plugin, Policy, Session, SpeechToText, Switchboard, Tool, VoiceProvider } from "effect-duplex"
import { AiTools } from "effect-duplex/ai"
import { Wav } from "effect-duplex/audio"
import { DurableTask, Fleet } from "effect-duplex/cluster"
import { ConsoleRoutes } from "effect-duplex/console"
import { Caller, Eval, Expect } from "effect-duplex/evals"
import { Cost, Fold, Messages, Report } from "effect-duplex/history"
import { Silero } from "effect-duplex/local"
import { BridgeRoutes, ClusterSocket, NodePlatform } from "effect-duplex/node"
import { Line, Phone } from "effect-duplex/phone"
import type { Capabilities, StoreError } from "effect-duplex/protocol"
import { GeminiLive, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { Comparison, publishedPrices, RecordedTools, type Recording, Shadow } from "effect-duplex/replay"
import { Cartesia, Deepgram } from "effect-duplex/speech"
import { Browser, Server } from "effect-duplex/server"
import { AfterCall, Encryption, JsonlStore, MemoryStore, Redaction, Retention, Search, SqlStore } from "effect-duplex/stores"
import { advanceUntilDone, checkRecording, FakeCarrier, providerConformance, Simulator, storeConformance } from "effect-duplex/testkit"
import { WorkersPlatform } from "effect-duplex/workers"
import { McpClient, Tool as AiTool, Toolkit } from "effect/ai"
import { Activity } from "effect/workflow"
import { z } from "zod"

class Forecasts extends Context.Service<Forecasts, { today: (city: string) => Effect.Effect<string> }>()("Forecasts") {}
class Users extends Context.Service<Users, { signedIn: (cookie?: string) => Effect.Effect<{ name: string }, Error> }>()("Users") {}
const MyToolkit = Toolkit.make(AiTool.make("time", { success: Schema.String }))
declare const session: Session.Session, harness: Harness["Service"], store: EventStore["Service"]
declare const sessionId: string, instructions: string, key: string, host: string
declare const url: Redacted.Redacted, authToken: Redacted.Redacted, capabilities: Capabilities
declare const weather: Tool.Tool, refund: Tool.Tool, transfer: Tool.Tool, tools: Array<Tool.Tool>, policy: Policy.Policy
declare const agent: { instructions: string; tools: Array<Tool.Tool> }
declare const recording: Recording<StoreError>, before: Report.Report
declare const answer: (text: string) => Effect.Effect<string>, sendInvoice: (order: string) => Effect.Effect<void>
declare const forecastFor: (city: string, options: { signal: AbortSignal }) => Promise<string>
declare const signedIn: (cookie?: string) => Promise<{ name: string } | undefined>
declare const authorize: () => Effect.Effect<boolean>
declare const charge: (card: string) => Effect.Effect<{ paid: boolean }>
declare const entraToken: Effect.Effect<Redacted.Redacted, Error>
declare const recognize: (pcm: Uint8Array) => Effect.Effect<string>
declare const wavFile: Uint8Array, music: HostSpeech.Clip, apology: HostSpeech.Clip
declare const booking: Eval.Eval
declare const MyProvider: Layer.Layer<VoiceProvider>, MyStore: Layer.Layer<EventStore>
`

/** The manual's code as modules, by name. A block that has no imports is a fragment of a generator. */
export const codeOfDocs = () =>
  Object.fromEntries(
    pages.flatMap((page) =>
      [...textOf(page).matchAll(/^```(tsx?)\n([^]*?)^```/gm)].map(([, extension, code], index) => [
        `manual/${page.replace(/^docs\/|\.md$/g, "")}-${index + 1}.${extension}`,
        code.startsWith("import") ? code : `${context}\nEffect.gen(function* () {\n${code}})\n`
      ])
    )
  )
