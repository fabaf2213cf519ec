import type { Eval } from "effect-duplex/evals"
import { escapeXml } from "#common/xml"
import { headline, resultLines } from "#evals/wording"

const testCase = (file: string, result: Eval.Result) => {
  const seconds = result.runs.reduce((sum, run) => sum + run.durationMs, 0) / 1000
  const tag = { passed: "system-out", failed: "failure", error: "error" }[result.status]
  const message = result.status === "passed" ? "" : ` message="${escapeXml(headline(result))}"`
  const body = resultLines(result).map(escapeXml).join("\n")
  return `    <testcase classname="${escapeXml(file)}" name="${escapeXml(result.name)}" time="${seconds}"><${tag}${message}>${body}</${tag}></testcase>`
}

/** A suite for each file, and a test for each eval. */
export const junitOf = (
  suites: ReadonlyArray<{ readonly file: string; readonly results: ReadonlyArray<Eval.Result> }>
) =>
  [
    '<?xml version="1.0" encoding="UTF-8"?>',
    "<testsuites>",
    ...suites.flatMap(({ file, results }) => {
      const count = (status: string) => results.filter((result) => result.status === status).length
      return [
        `  <testsuite name="${escapeXml(file)}" tests="${results.length}" failures="${count("failed")}" errors="${count("error")}">`,
        ...results.map((result) => testCase(file, result)),
        "  </testsuite>"
      ]
    }),
    "</testsuites>",
    ""
  ].join("\n")
