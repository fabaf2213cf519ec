/**
 * Requests and frames, typed by the vendors' SDKs. The tests hold the engines to these, and `sdks.test.ts` compiles
 * this file.
 */
import type { Cartesia } from "@cartesia/cartesia-js"
import type { Deepgram, DeepgramClient } from "@deepgram/sdk"
import type { OpenAI } from "openai"

type TranscriptionFields = Omit<OpenAI.Audio.TranscriptionCreateParamsNonStreaming<"json">, "file">

export const openAi = {
  transcribe: {
    model: "gpt-transcribe" satisfies OpenAI.AudioModel,
    response_format: "json",
    languages: ["de"],
    keywords: ["Dr. Lee", "Zürich"],
    prompt: "A booking."
  } satisfies TranscriptionFields,
  whisper: {
    model: "whisper-1" satisfies OpenAI.AudioModel,
    response_format: "json",
    language: "de",
    prompt: "A booking. Dr. Lee, Zürich"
  } satisfies TranscriptionFields,
  transcript: {
    text: " Two\nseats. ",
    usage: {
      type: "tokens",
      input_tokens: 14,
      output_tokens: 3,
      total_tokens: 17,
      input_token_details: { audio_tokens: 10 }
    }
  } satisfies OpenAI.Audio.Transcription,
  timedTranscript: { text: "Hello.", usage: { type: "duration", seconds: 1 } } satisfies OpenAI.Audio.Transcription,
  speech: {
    model: "gpt-4o-mini-tts" satisfies OpenAI.Audio.SpeechModel,
    voice: { id: "voice_123" },
    input: "Hello.",
    response_format: "pcm",
    speed: 1.25,
    instructions: "Calmly."
  } satisfies OpenAI.Audio.SpeechCreateParams
}

const { CloseStream, Finalize, KeepAlive } = {
  CloseStream: "CloseStream",
  Finalize: "Finalize",
  KeepAlive: "KeepAlive"
} as const satisfies typeof Deepgram.listen.ListenV1Finalize.Type

export const deepgram = {
  query: {
    model: "nova-3" satisfies typeof Deepgram.ListenV1Model.Nova3,
    language: "de",
    encoding: "linear16" satisfies typeof Deepgram.ListenV1Encoding.Linear16,
    sample_rate: 16_000,
    channels: 1,
    interim_results: "true",
    smart_format: "true",
    endpointing: false,
    keyterm: ["Dr. Lee", "Zürich"]
  } satisfies Parameters<DeepgramClient["listen"]["v1"]["connect"]>[0],
  keepAlive: { type: KeepAlive } satisfies Deepgram.listen.ListenV1KeepAlive,
  finalize: { type: Finalize } satisfies Deepgram.listen.ListenV1Finalize,
  closeStream: { type: CloseStream } satisfies Deepgram.listen.ListenV1CloseStream,
  results: (transcript: string, start: number, end: number, kind: "interim" | "final" | "finalize") =>
    ({
      type: "Results",
      channel_index: [0, 1],
      start,
      duration: end - start,
      is_final: kind !== "interim",
      from_finalize: kind === "finalize",
      channel: { alternatives: [{ transcript, confidence: 0.9, words: [] }] },
      metadata: { request_id: "r", model_uuid: "m", model_info: { name: "general", version: "1", arch: "nova-3" } }
    }) satisfies Deepgram.listen.ListenV1Results,
  metadata: {
    type: "Metadata",
    transaction_key: "",
    request_id: "r",
    sha256: "",
    created: "",
    duration: 1,
    channels: 1
  } satisfies Deepgram.listen.ListenV1Metadata
}

export const cartesia = {
  request: (context_id: string) =>
    ({
      context_id,
      model_id: "sonic-3.5",
      voice: "my-voice",
      transcript: "Hallo.",
      language: "de",
      generation_config: { speed: 1.25 },
      output_format: { container: "raw", encoding: "pcm_s16le", sample_rate: 24_000 },
      continue: false
    }) satisfies Cartesia.GenerationRequest,
  cancel: (context_id: string) => ({ context_id, cancel: true }) satisfies Cartesia.WebsocketClientEvent,
  chunk: (context_id: string, bytes: ArrayLike<number>) =>
    ({
      type: "chunk",
      context_id,
      data: Buffer.from(Uint8Array.from(bytes)).toString("base64"),
      done: false,
      status_code: 206,
      step_time: 1
    }) satisfies Cartesia.WebsocketResponse,
  done: (context_id: string) =>
    ({ type: "done", context_id, done: true, status_code: 200 }) satisfies Cartesia.WebsocketResponse,
  error: (context_id: string | undefined, status_code: number, message: string, error_code?: string) =>
    ({ type: "error", context_id, status_code, title: "No", message, error_code }) satisfies Cartesia.WebsocketResponse
}
