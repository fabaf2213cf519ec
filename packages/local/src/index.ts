export * as Flite from "./Flite.ts"
export * as LocalEngines from "./LocalEngines.ts"
export * as Moonshine from "./Moonshine.ts"
export * as Silero from "./Silero.ts"
