// Elements are built from values, never from markup, so that users' text can only be text.

const SVG_TAGS = new Set(["svg", "path"]);

/** h("p.small.muted", {title: "…"}, "text", child, [more]). Null and false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null) continue;
    if (name === "style") {
      for (const property in value) element.style.setProperty(property, value[property]);
    } else {
      element.setAttribute(name, value);
    }
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const byId = (id) => document.getElementById(id);

/** Give an element new children, changing only what differs: focus, selection and scroll stay. */
export function show(id, ...children) {
  patchChildren(byId(id), h("div", children));
}

function patchChildren(current, wanted) {
  const old = [...current.childNodes];
  const fresh = [...wanted.childNodes];
  fresh.forEach((node, index) => (old[index] ? patch(old[index], node) : current.append(node)));
  for (const node of old.slice(fresh.length)) node.remove();
}

function patch(current, wanted) {
  if (current.isEqualNode(wanted)) return;
  if (current.nodeName !== wanted.nodeName) return current.replaceWith(wanted);
  if (current.nodeType === Node.TEXT_NODE) return void (current.data = wanted.data);
  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) === value) continue;
    // The content security policy forbids setting the attribute, but not the property.
    if (name === "style") current.style.cssText = wanted.style.cssText;
    else current.setAttribute(name, value);
  }
  patchChildren(current, wanted);
}

/** Clicks on any element with data-NAME, now or later, get that attribute's value. */
export function onClick(name, handle) {
  document.addEventListener("click", (event) => {
    const element = event.target.closest(`[data-${name}]`);
    if (element) handle(element.getAttribute(`data-${name}`), element);
  });
}

export const empty = (title, ...help) => h(".empty", h("strong", title), h("p", help));
