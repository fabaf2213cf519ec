/**
 * Every command and its flags. Nothing here loads the product, so that `--help` and a mistake are answered at once.
 */
import { Struct } from "effect"
import { Argument, type Command, Flag } from "effect/cli"
import { filter, where } from "./filterFlags.ts"
import * as Flags from "./flags.ts"

const vendors = ["openai-realtime", "openai-live", "grok-voice", "gemini-live"] as const

const wire = Flag.Literals("wire", vendors).pipe(
  Flag.withDescription("The protocol that the simulator speaks (default: openai-realtime)"),
  Flag.withDefault("openai-realtime")
)

const modelFlags = {
  provider: Flag.Literals("provider", ["simulator", ...vendors, "cascade"]).pipe(
    Flag.withDescription("The voice model (default: simulator)"),
    Flag.withDefault("simulator")
  ),
  url: Flags.optional(
    Flag.String("url"),
    "The provider's whole WebSocket endpoint or, for a cascade, the base of an OpenAI-compatible chat API"
  ),
  model: Flags.optional(Flag.String("model"), "The provider's model"),
  listen: Flags.optional(
    Flag.Literals("listen", ["local", "openai", "deepgram"]),
    "A cascade's speech-to-text (default: local)"
  ),
  speak: Flags.optional(
    Flag.Literals("speak", ["local", "openai", "cartesia"]),
    "A cascade's text-to-speech (default: local)"
  ),
  voice: Flags.optional(Flag.String("voice"), "The agent's voice"),
  scenario: Flags.scenario,
  wire
}

const ids = Argument.String("ID").pipe(Argument.withDescription("A session's id"), Argument.between(1, 100_000))

const yes = Flags.toggle("yes", "Do not ask first")

const concurrency = Flags.wholeNumber("concurrency", 1, 256).pipe(
  Flag.withDescription("How many run at once (default: 4)"),
  Flag.withDefault(4)
)

const reading = { store: Flags.store, prices: Flags.prices, json: Flags.json }

const file = (name: string, description: string) => Flags.optional(Flag.String(name), description)

const host = (description: string) =>
  Flag.String("host").pipe(Flag.withDescription(`${description} (default: 127.0.0.1)`), Flag.withDefault("127.0.0.1"))

const publicUrl = Flags.optional(
  Flag.String("public-url"),
  "Where Twilio reaches this server, such as https://voice.example.com"
)

const carrier = Flag.Literals("carrier", ["twilio", "asterisk", "telnyx"])

export const usage = {
  init: {
    description: "Make a project with an agent, a test, an eval and a deployment. It needs no key",
    flags: {
      folder: Argument.String("DIR").pipe(Argument.withDescription("A new or empty folder")),
      source: Flags.optional(
        Flag.String("package"),
        "Where npm gets effect-duplex, such as a git URL (default: a copy of this one, put in the project)"
      )
    }
  },
  run: {
    description: "Hold one call, and print its report. With no input, it is the built-in demo call",
    flags: {
      input: Flags.optional(Flag.String("input"), "A WAV file of the caller's speech"),
      text: Flags.optional(Flag.String("text"), "A typed message from the caller, sent after any speech"),
      output: Flags.optional(Flag.String("output"), "A WAV file to save the agent's speech in"),
      sessionId: Flags.sessionId,
      metadata: Flags.optional(
        Flag.String("metadata"),
        "A JSON object to keep with the call, by which it can be found"
      ),
      from: Flags.optional(Flag.String("from"), "A caller's number, for the agent's forCall"),
      resume: Flags.toggle("resume", "Continue the session of --session-id, whose process died"),
      noReconnect: Flags.toggle("no-reconnect", "End the call if the provider's connection is lost"),
      pace: Flags.pace("realtime"),
      quietMs: Flags.quietMs,
      timeoutMs: Flags.timeoutMs,
      ...modelFlags,
      agent: Flags.agent,
      store: Flags.store,
      prices: Flags.prices,
      json: Flags.json
    }
  },
  serve: {
    description: "Serve an agent to browsers and phones, with a console to talk to it and look inside calls",
    flags: {
      port: Flags.port(3000),
      host: host("The address to bind. Any but loopback needs a token"),
      token: Flags.optional(Flag.Redacted("token"), "Guards the console, its data and /voice (default: DUPLEX_TOKEN)"),
      callToken: Flags.optional(
        Flag.Redacted("call-token"),
        "A second token, which can only make calls (default: DUPLEX_CALL_TOKEN)"
      ),
      origin: Flag.String("origin").pipe(
        Flag.withDescription("A site whose pages may call /voice, such as https://example.com. It can be repeated"),
        Flag.atMost(64)
      ),
      watch: Flags.toggle("watch", "Load --agent again for a new call, when a file in its folder has changed"),
      publicUrl,
      carrier: Flags.optional(carrier, "Take this carrier's calls at /phone, with its keys from the environment"),
      webrtc: Flags.toggle("webrtc", "Take browsers' calls over WebRTC too. It needs the package @roamhq/wrtc"),
      webrtcPorts: Flags.optional(Flags.portRange("webrtc-ports"), "Its UDP ports, such as 40000-40100 (default: any)"),
      webrtcAddress: Flags.optional(
        Flag.String("webrtc-address"),
        "The IP address at which browsers reach those ports, behind a NAT"
      ),
      allowInstructions: Flags.toggle("allow-instructions", "Let a client's instructions replace the agent's"),
      maxSessions: Flags.optional(
        Flags.wholeNumber("max-sessions", 1, 1_000_000),
        "Calls that may be live at once (default: 1000)"
      ),
      maxCallsPerAddress: Flags.optional(
        Flags.wholeNumber("max-calls-per-address", 1, 1_000_000),
        "Calls that one address may have at once (default: 20, or half of --max-sessions if that is less)"
      ),
      trustedProxy: Flag.String("trusted-proxy").pipe(
        Flag.withDescription(
          "An address or network whose X-Forwarded-For is believed, or private, or none. It can be repeated (default: private)"
        ),
        Flag.atMost(256)
      ),
      idleMs: Flags.optional(
        Flags.wholeNumber("idle-ms", 1, 172_800_000),
        "How long a call may go with nothing said, played or worked on (default: 300000)"
      ),
      drainMs: Flags.wholeNumber("drain-ms", 0, 86_400_000).pipe(
        Flag.withDescription("How long calls get to end after SIGTERM, before they are suspended (default: 25000)"),
        Flag.withDefault(25_000)
      ),
      cluster: Flags.toggle("cluster", "Be one node of a fleet, with all others on the same PostgreSQL store"),
      clusterAddress: Flags.optional(
        Flag.String("cluster-address"),
        "HOST:PORT at which the other nodes reach this one (default: a free port on 127.0.0.1)"
      ),
      retain: Flags.optional(Flags.age("retain"), "Delete calls that ended longer ago than this, such as 30d"),
      agent: Flags.agent,
      ...modelFlags,
      store: Flags.store,
      prices: Flags.prices
    }
  },
  dial: {
    description: "Ring a number, and let the agent talk to whoever answers",
    flags: {
      number: Argument.String("NUMBER").pipe(Argument.withDescription("A phone number, or a sip: address")),
      carrier: carrier.pipe(Flag.withDescription("Who puts the call through, with its keys from the environment")),
      from: Flags.optional(Flag.String("from"), "The number to show (default: TWILIO_FROM or ASTERISK_FROM)"),
      message: Flags.optional(Flag.String("message"), "What to leave on an answering machine"),
      detectMachine: Flags.toggle("detect-machine", "Hang up on an answering machine"),
      parameter: Flag.String("parameter").pipe(
        Flag.withDescription("NAME=VALUE for the agent's hooks and tools. It can be repeated"),
        Flag.atMost(16)
      ),
      ringMs: Flags.optional(Flags.wholeNumber("ring-ms", 5000, 600_000), "How long it rings (default: 30000)"),
      noServe: Flags.toggle("no-serve", "Only dial: a duplex serve that is running takes the call"),
      port: Flags.port(3000),
      host: host("The address to bind, for the carrier"),
      publicUrl,
      agent: Flags.agent,
      ...modelFlags,
      store: Flags.store,
      json: Flags.json
    }
  },
  sessions: {
    description: "List the recorded calls, the newest first",
    flags: {
      ...filter,
      limit: Flags.optional(Flags.wholeNumber("limit", 1, 100_000_000), "How many to list at most (default: all)"),
      store: Flags.store,
      json: Flags.json
    }
  },
  report: {
    description: "Show recorded calls: transcript, tools, timing, usage, cost and errors",
    flags: { recordings: Flags.recordings, ...reading }
  },
  compare: {
    description: "Show two recorded calls side by side",
    flags: { recordings: Argument.between(Flags.recording, 2, 2), ...reading }
  },
  export: {
    description: "Show a recorded call's transcript, and write it or the sound to files",
    flags: {
      recording: Flags.recording,
      wav: file("wav", "A WAV file to write, with the caller on the left and the agent on the right"),
      text: file("text", "A file to write the transcript to, as text"),
      json: file("json", "A file to write the transcript to, as JSON"),
      vtt: file("vtt", "A file to write the transcript to, as WebVTT"),
      store: Flags.store
    }
  },
  replay: {
    description: "Hold a recorded call again, with no vendor, as a new session",
    flags: {
      recording: Flags.recording,
      pace: Flags.pace("instant"),
      agent: Flags.agent,
      liveTools: Flags.liveTools,
      sessionId: Flags.sessionId,
      store: Flags.store,
      prices: Flags.prices,
      json: Flags.json
    }
  },
  shadow: {
    description: "Play recorded callers to a model, and compare the calls with the recordings",
    flags: {
      recordings: Flags.recordings,
      concurrency,
      failOn: Flag.Literals("fail-on", ["calls", "outcomes", "words", "none"]).pipe(
        Flag.withDescription("A difference that makes the exit code 2. It can be repeated (default: calls)"),
        Flag.atMost(4)
      ),
      cluster: Flags.toggle("cluster", "Run them on the fleet of --store, with its agent and its provider"),
      agent: Flags.agent,
      liveTools: Flags.liveTools,
      pace: Flags.pace("realtime"),
      quietMs: Flags.quietMs,
      timeoutMs: Flags.timeoutMs,
      ...modelFlags,
      store: Flags.store,
      prices: Flags.prices,
      json: Flags.json
    }
  },
  eval: {
    description: "Hold the calls of evals, and check what is expected of them. With --from, write an eval",
    flags: {
      files: Argument.String("FILE").pipe(
        Argument.withDescription("A module that exports evals"),
        Argument.atMost(10_000)
      ),
      agent: Flags.agent,
      liveTools: Flags.toggle(
        "live-tools",
        "Run the tools and hooks of --agent, with their side effects. Without it, stand-ins answer"
      ),
      runs: Flags.optional(Flags.wholeNumber("runs", 1, 1000), "How many times each is held (default: its own runs)"),
      concurrency,
      maxCostUsd: Flags.optional(
        Flag.Finite("max-cost-usd"),
        "Stop when all the runs together have cost more than this"
      ),
      textUrl: Flags.optional(
        Flag.String("text-url"),
        "The base of an OpenAI-compatible chat API, for personas and judges. Its key is EVAL_API_KEY"
      ),
      textModel: Flags.optional(Flag.String("text-model"), "The model to ask there"),
      compare: Flag.String("compare").pipe(
        Flag.withDescription("Earlier results from --json, to compare these with. Twice, it compares two files"),
        Flag.atMost(2)
      ),
      junit: file("junit", "A file to write the results to, as JUnit XML"),
      from: Flags.optional(Flag.String("from"), "A session's id, or the path of its log, to write an eval from"),
      out: file("out", "The new file for that eval, such as booking.eval.mjs"),
      ...modelFlags,
      ...reading
    }
  },
  delete: {
    description: "Delete recorded calls. A live one is refused",
    flags: { ids, yes, store: Flags.store }
  },
  strip: {
    description: "Take the audio out of calls that have ended",
    flags: { ids, yes, store: Flags.store }
  },
  prune: {
    description: "Delete, or strip, the calls that ended long ago",
    flags: {
      olderThan: Flags.age("older-than").pipe(
        Flag.withDescription("How long ago a call must have ended, such as 30d, 12h or 90m")
      ),
      strip: Flags.toggle("strip", "Take the audio out, and keep the rest"),
      dryRun: Flags.toggle("dry-run", "Only list the calls"),
      yes,
      store: Flags.store
    }
  },
  erase: {
    description: "Delete one person's calls, with their replays, shadow runs and notes",
    flags: {
      where,
      dryRun: Flags.toggle("dry-run", "Only list the calls"),
      yes,
      store: Flags.store
    }
  },
  retry: {
    description: "Run the after-call hook again, for calls on which it has failed",
    flags: {
      ids: Argument.String("ID").pipe(
        Argument.withDescription("A session's id (default: all on which it has failed)"),
        Argument.atMost(100_000)
      ),
      agent: Flag.String("agent").pipe(Flag.withDescription("The ES module whose afterCall is run")),
      store: Flags.store,
      prices: Flags.prices
    }
  },
  simulate: {
    description: "Serve the vendor simulator over a WebSocket",
    flags: { port: Flags.port(8787), wire, scenario: Flags.scenario }
  },
  check: {
    description: "Run the provider conformance suite against a model. A vendor bills for these calls",
    flags: {
      ...Struct.omit(modelFlags, ["scenario", "voice"]),
      input: file("input", "A WAV file of a short spoken question (default: one of the demo's)"),
      only: Flags.optional(Flag.String("only"), "Run just the checks whose names hold this text"),
      trace: file("trace", "A folder for every check's trace (default: duplex-traces, for the checks that fail)"),
      concurrency,
      json: Flags.json
    }
  }
}

/** What a command is given. */
export type Given<Name extends keyof typeof usage> = Command.Command.Config.Infer<(typeof usage)[Name]["flags"]>
