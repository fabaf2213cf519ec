export * as Cartesia from "./Cartesia.ts"
export * as Deepgram from "./Deepgram.ts"
export * as OpenAiSpeech from "./OpenAiSpeech.ts"
export * as OpenAiTranscription from "./OpenAiTranscription.ts"
