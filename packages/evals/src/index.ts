export * as Caller from "./Caller.ts"
export * as Eval from "./Eval.ts"
export * from "./EvalError.ts"
export * as Expect from "./Expect.ts"
