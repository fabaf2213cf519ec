export * from "./useVoiceCall.ts"
