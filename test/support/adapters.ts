import { GeminiLive, GrokVoice, OpenAiLive, OpenAiRealtime } from "effect-duplex/providers"
import { google } from "./gemini.ts"
import { duplexServer } from "./live.ts"
import { server, wired } from "./realtime.ts"

const mcp = { type: "mcp", server_label: "docs", server_url: "https://mcp.invalid/", require_approval: "never" }

/** Each adapter, what makes it ready, and a value for every setting that it has. */
export const adapters = {
  "openai-realtime": {
    module: OpenAiRealtime,
    ready: server.updated,
    settings: {
      voice: "marin",
      turnDetection: { type: "server", threshold: 0.6, prefixPaddingMs: 200, silenceDurationMs: 400 },
      transcription: { language: "de", prompt: "A restaurant", keywords: ["Spätzle"] },
      reasoningEffort: "low",
      noiseReduction: "far_field",
      speed: 1.2,
      toolChoice: { name: "book" },
      parallelToolCalls: false,
      maxOutputTokens: 900,
      truncation: { retentionRatio: 0.8, maxTokens: 8000 },
      hostedTools: [mcp]
    }
  },
  "grok-voice": {
    module: GrokVoice,
    ready: server.updated,
    settings: {
      voice: "eve",
      transcription: { language: "de", keyterms: ["Spätzle"] },
      reasoningEffort: "none",
      speed: 1.2,
      hostedTools: [{ type: "web_search" }]
    }
  },
  "openai-live": {
    module: OpenAiLive,
    ready: duplexServer.started,
    settings: {
      voice: "marin",
      speechEagerness: "low",
      safetyIdentifier: "user-7",
      backend: {
        reasoningEffort: "low",
        hostedTools: [{ type: "web_search" }],
        toolChoice: { name: "book" },
        parallelToolCalls: false,
        maxOutputTokens: 900,
        serviceTier: "priority",
        verbosity: "low"
      }
    }
  },
  "gemini-live": {
    module: GeminiLive,
    ready: google.ready,
    settings: {
      voice: "Kore",
      turnDetection: {
        startSensitivity: "low",
        endSensitivity: "high",
        silenceDurationMs: 400,
        interruptResponse: false
      },
      temperature: 0.4,
      topP: 0.9,
      maxOutputTokens: 900,
      language: "de-DE",
      transcription: { languages: ["de-DE"], keywords: ["Spätzle"] },
      truncation: { triggerTokens: 20_000, targetTokens: 8000 },
      hostedTools: [{ googleSearch: {} }],
      proactiveAudio: true
    }
  }
}

export const layerOf = (wire, options?) => adapters[wire].module.layer({ url: "ws://vendor.invalid/", ...options })

/** A session on the adapter for `wire`, whose vendor is the test. */
export const onWire = (wire, options?, sessionOptions?) =>
  wired(layerOf(wire, options), sessionOptions, [adapters[wire].ready])
