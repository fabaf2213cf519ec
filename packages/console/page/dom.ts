type Child = Node | string | false | undefined | null

type Props<Element> = Partial<Omit<Element, "style" | "part">> & { readonly style?: string; readonly part?: string }

/** An element. Strings become text nodes, and nothing here ever parses HTML. */
export const h = <Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  props: Props<HTMLElementTagNameMap[Tag]> | string = {},
  ...children: ReadonlyArray<Child>
): HTMLElementTagNameMap[Tag] => {
  const element = Object.assign(document.createElement(tag), typeof props === "string" ? { className: props } : props)
  fill(element, ...children)
  return element
}

export const fill = (parent: Element, ...children: ReadonlyArray<Child>) =>
  parent.replaceChildren(...(children.filter((child) => !!child) as Array<Node | string>))

const drawn = new WeakMap<Element, string>()

const controlsIn = (element: Element) =>
  [element, ...element.querySelectorAll("*")].filter((each) =>
    each.matches("a[href], button, summary")
  ) as Array<HTMLElement>

const nameOf = (control: Element) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent

/**
 * Redraws only the children whose data changed. If that takes the focus away, it goes to the same control wherever that is
 * now, or else to the child in its place.
 */
export const sync = <A>(parent: Element, items: ReadonlyArray<A>, draw: (item: A) => Element) => {
  const focused = document.activeElement
  const place = focused === null ? -1 : [...parent.children].findIndex((child) => child.contains(focused))
  const olds = [...parent.children]
  items.forEach((item, index) => {
    const [key, old] = [JSON.stringify(item), olds[index]]
    if (old !== undefined && drawn.get(old) === key) return
    const element = draw(item)
    drawn.set(element, key)
    if (old === undefined) parent.append(element)
    else old.replaceWith(element)
  })
  for (const old of olds.slice(items.length)) old.remove()
  if (focused === null || place < 0 || focused.isConnected) return
  const child = parent.children[Math.min(place, items.length - 1)]
  const isSame = (control: Element) => nameOf(control) === nameOf(focused)
  const same =
    (child && controlsIn(child).find(isSame)) ?? (focused.matches("a") ? controlsIn(parent).find(isSame) : undefined)
  const next = same ?? child ?? parent
  if (!(next instanceof HTMLElement)) return
  if (next.tabIndex < 0) next.tabIndex = -1
  next.focus({ preventScroll: true })
}

export const badge = (text: string, tone = "") => h("span", `badge ${tone}`, text)

export const notice = (text: string, tone = "") =>
  h("p", { className: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" }, text)

/** A place for one notice. It is left alone while its text stays, so that a screen reader says it once. */
export const makeNoticeBoard = () => {
  const element = h("div")
  const show = (text: string | undefined, tone = "bad") =>
    sync(element, text === undefined ? [] : [[text, tone] as const], (each) => notice(...each))
  return { element, show }
}

export const panel = (title: string, ...children: ReadonlyArray<Child>) =>
  h("section", { className: "panel", ariaLabel: title }, h("h2", {}, title), ...children)

/** What scrolls must be reachable by keyboard. */
export const scroller = (label: string, className: string, ...children: ReadonlyArray<Child>) =>
  h("div", { className, role: "group", tabIndex: 0, ariaLabel: label }, ...children)

export const table = (headings: ReadonlyArray<string>, body: HTMLElement) =>
  h("table", {}, h("thead", {}, h("tr", {}, ...headings.map((text) => h("th", { scope: "col" }, text)))), body)

export const row = (...cells: ReadonlyArray<Child>) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)))

export const figure = ([name, value, detail]: ReadonlyArray<string>) =>
  h("div", "panel", h("dt", {}, name), h("dd", {}, value), h("dd", "dim", detail))
