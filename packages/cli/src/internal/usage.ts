/**
 * Every command and its flags. Nothing here loads the product, so that `--help` and a mistake are answered at once.
 */
import { Struct } from "effect"
import { Argument, type Command, Flag } from "effect/cli"
import { filter, where } from "./filterFlags.ts"
import * as Flags from "./flags.ts"

const { defaulting, optional, repeated, text, toggle, wholeNumber } = Flags

const vendors = ["openai-realtime", "openai-live", "grok-voice", "gemini-live"] as const

const wire = defaulting(Flag.Literals("wire", vendors), "openai-realtime", "The protocol that the simulator speaks")

const modelFlags = {
  provider: defaulting(Flag.Literals("provider", ["simulator", ...vendors, "cascade"]), "simulator", "The voice model"),
  url: text(
    "url",
    "The provider's whole WebSocket endpoint or, for a cascade, the base of an OpenAI-compatible chat API"
  ),
  model: text("model", "The provider's model"),
  listen: optional(
    Flag.Literals("listen", ["local", "openai", "deepgram"]),
    "A cascade's speech-to-text (default: local)"
  ),
  speak: optional(
    Flag.Literals("speak", ["local", "openai", "cartesia"]),
    "A cascade's text-to-speech (default: local)"
  ),
  voice: text("voice", "The agent's voice"),
  scenario: Flags.scenario,
  wire
}

const argument = (name: string, description: string) => Argument.withDescription(Argument.String(name), description)

const ids = Argument.between(argument("ID", "A session's id"), 1, 100_000)

const yes = toggle("yes", "Do not ask first")

const concurrency = defaulting(wholeNumber("concurrency", 1, 256), 4, "How many run at once")

const reading = { store: Flags.store, prices: Flags.prices, json: Flags.json }

const host = (description: string) => defaulting(Flag.String("host"), "127.0.0.1", description)

const dryRun = toggle("dry-run", "Only list the calls")

const publicUrl = text("public-url", "Where Twilio reaches this server, such as https://voice.example.com")

const carrier = Flag.Literals("carrier", ["twilio", "asterisk", "telnyx"])

export const usage = {
  init: {
    description: "Make a project with an agent, a test, an eval and a deployment. It needs no key",
    flags: {
      folder: argument("DIR", "A new or empty folder"),
      source: text(
        "package",
        "Where npm gets effect-duplex, such as a git URL (default: a copy of this one, put in the project)"
      )
    }
  },
  run: {
    description: "Hold one call, and print its report. With no input, it is the built-in demo call",
    flags: {
      input: text("input", "A WAV file of the caller's speech"),
      text: text("text", "A typed message from the caller, sent after any speech"),
      output: text("output", "A WAV file to save the agent's speech in"),
      sessionId: Flags.sessionId,
      metadata: text("metadata", "A JSON object to keep with the call, by which it can be found"),
      from: text("from", "A caller's number, for the agent's forCall"),
      resume: toggle("resume", "Continue the session of --session-id, whose process died"),
      noReconnect: toggle("no-reconnect", "End the call if the provider's connection is lost"),
      pace: Flags.pace("realtime"),
      quietMs: Flags.quietMs,
      timeoutMs: Flags.timeoutMs,
      ...modelFlags,
      agent: Flags.agent,
      ...reading
    }
  },
  serve: {
    description: "Serve an agent to browsers and phones, with a console to talk to it and look inside calls",
    flags: {
      port: Flags.port(3000),
      host: host("The address to bind. Any but loopback needs a token"),
      token: optional(Flag.Redacted("token"), "Guards the console, its data and /voice (default: DUPLEX_TOKEN)"),
      callToken: optional(
        Flag.Redacted("call-token"),
        "A second token, which can only make calls (default: DUPLEX_CALL_TOKEN)"
      ),
      origin: repeated(
        Flag.String("origin"),
        64,
        "A site whose pages may call /voice, such as https://example.com. It can be repeated"
      ),
      watch: toggle("watch", "Load --agent again for a new call, when a file in its folder has changed"),
      publicUrl,
      carrier: optional(carrier, "Take this carrier's calls at /phone, with its keys from the environment"),
      webrtc: toggle("webrtc", "Take browsers' calls over WebRTC too. It needs the package @roamhq/wrtc"),
      webrtcPorts: optional(Flags.portRange("webrtc-ports"), "Its UDP ports, such as 40000-40100 (default: any)"),
      webrtcAddress: text("webrtc-address", "The IP address at which browsers reach those ports, behind a NAT"),
      allowInstructions: toggle("allow-instructions", "Let a client's instructions replace the agent's"),
      workers: optional(
        Flags.workers,
        "Processes that share the port and the calls: a number up to 256, or auto for one on each core"
      ),
      maxSessions: optional(
        wholeNumber("max-sessions", 1, 1_000_000),
        "Calls that may be live at once (default: 1000 for each process)"
      ),
      maxCallsPerAddress: optional(
        wholeNumber("max-calls-per-address", 1, 1_000_000),
        "Calls that one address may have at once (default: 20, or half of --max-sessions if that is less)"
      ),
      trustedProxy: repeated(
        Flag.String("trusted-proxy"),
        256,
        "An address or network whose X-Forwarded-For is believed, or private, or none. It can be repeated (default: private)"
      ),
      idleMs: optional(
        wholeNumber("idle-ms", 1, 172_800_000),
        "How long a call may go with nothing said, played or worked on (default: 300000)"
      ),
      drainMs: defaulting(
        wholeNumber("drain-ms", 0, 86_400_000),
        25_000,
        "How long calls get to end after SIGTERM, before they are suspended"
      ),
      cluster: toggle("cluster", "Be one node of a fleet, with all others on the same PostgreSQL store"),
      clusterAddress: text(
        "cluster-address",
        "HOST:PORT at which the other nodes reach this one (default: a free port on 127.0.0.1)"
      ),
      retain: optional(Flags.age("retain"), "Delete calls that ended longer ago than this, such as 30d"),
      agent: Flags.agent,
      ...modelFlags,
      store: Flags.store,
      prices: Flags.prices
    }
  },
  dial: {
    description: "Ring a number, and let the agent talk to whoever answers",
    flags: {
      number: argument("NUMBER", "A phone number, or a sip: address"),
      carrier: carrier.pipe(Flag.withDescription("Who puts the call through, with its keys from the environment")),
      from: text("from", "The number to show (default: TWILIO_FROM or ASTERISK_FROM)"),
      message: text("message", "What to leave on an answering machine"),
      detectMachine: toggle("detect-machine", "Hang up on an answering machine"),
      parameter: repeated(
        Flag.String("parameter"),
        16,
        "NAME=VALUE for the agent's hooks and tools. It can be repeated"
      ),
      ringMs: optional(wholeNumber("ring-ms", 5000, 600_000), "How long it rings (default: 30000)"),
      noServe: toggle("no-serve", "Only dial: a duplex serve that is running takes the call"),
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
      limit: optional(wholeNumber("limit", 1, 100_000_000), "How many to list at most (default: all)"),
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
    description: "Show a recorded call's transcript, and write it, the sound or the log to files",
    flags: {
      recording: Flags.recording,
      wav: text("wav", "A WAV file to write, with the caller on the left and the agent on the right"),
      sampleRate: optional(
        wholeNumber("sample-rate", 8000, 96_000),
        "That of the WAV file (default: 8000 if all of the call's audio is, else 24000)"
      ),
      jsonl: text("jsonl", "A file to write the whole log to, with its audio inside"),
      text: text("text", "A file to write the transcript to, as text"),
      json: text("json", "A file to write the transcript to, as JSON"),
      vtt: text("vtt", "A file to write the transcript to, as WebVTT"),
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
      ...reading
    }
  },
  shadow: {
    description: "Play recorded callers to a model, and compare the calls with the recordings",
    flags: {
      recordings: Flags.recordings,
      concurrency,
      failOn: repeated(
        Flag.Literals("fail-on", ["calls", "outcomes", "words", "none"]),
        4,
        "A difference that makes the exit code 2. It can be repeated (default: calls)"
      ),
      cluster: toggle("cluster", "Run them on the fleet of --store, with its agent and its provider"),
      agent: Flags.agent,
      liveTools: Flags.liveTools,
      pace: Flags.pace("realtime"),
      quietMs: Flags.quietMs,
      timeoutMs: Flags.timeoutMs,
      ...modelFlags,
      ...reading
    }
  },
  eval: {
    description: "Hold the calls of evals, and check what is expected of them. With --from, write an eval",
    flags: {
      files: Argument.atMost(argument("FILE", "A module that exports evals"), 10_000),
      agent: Flags.agent,
      liveTools: toggle(
        "live-tools",
        "Run the tools and hooks of --agent, with their side effects. Without it, stand-ins answer"
      ),
      runs: optional(wholeNumber("runs", 1, 1000), "How many times each is held (default: its own runs)"),
      concurrency,
      maxCostUsd: optional(Flag.Finite("max-cost-usd"), "Stop when all the runs together have cost more than this"),
      textUrl: text(
        "text-url",
        "The base of an OpenAI-compatible chat API, for personas and judges. Its key is EVAL_API_KEY"
      ),
      textModel: text("text-model", "The model to ask there"),
      compare: repeated(
        Flag.String("compare"),
        2,
        "Earlier results from --json, to compare these with. Twice, it compares two files"
      ),
      junit: text("junit", "A file to write the results to, as JUnit XML"),
      from: text("from", "A session's id, or the path of its log, to write an eval from"),
      out: text("out", "The new file for that eval, such as booking.eval.mjs"),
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
      strip: toggle("strip", "Take the audio out, and keep the rest"),
      dryRun,
      yes,
      store: Flags.store
    }
  },
  erase: {
    description: "Delete one person's calls, with their replays, shadow runs and notes",
    flags: { where, dryRun, yes, store: Flags.store }
  },
  encrypt: {
    description: "Encrypt the calls that are not, and bring the rest under the current DUPLEX_ENCRYPTION_KEY",
    flags: { store: Flags.store }
  },
  retry: {
    description: "Run the after-call hook again, for calls on which it has failed",
    flags: {
      ids: Argument.atMost(argument("ID", "A session's id (default: all on which it has failed)"), 100_000),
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
      input: text("input", "A WAV file of a short spoken question (default: one of the demo's)"),
      only: text("only", "Run just the checks whose names hold this text"),
      trace: text("trace", "A folder for every check's trace (default: duplex-traces, for the checks that fail)"),
      concurrency,
      json: Flags.json
    }
  }
}

/** What a command is given. */
export type Given<Name extends keyof typeof usage> = Command.Command.Config.Infer<(typeof usage)[Name]["flags"]>
