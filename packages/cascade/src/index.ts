export * as Cascade from "./Cascade.ts"
