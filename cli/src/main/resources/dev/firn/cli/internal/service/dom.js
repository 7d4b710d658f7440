// Builds and updates the page's nodes. Names and messages are users' text, so they only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

function build(node, attributes, children) {
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...children);
  return node;
}

const element = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Gives an element new children, but keeps every node that can stay, and with it selected text, focus and scroll.
function fill(id, ...children) {
  patchChildren(byId(id), element("div", {}, ...children));
}

// A node is known by its data-key, or else by its place.
const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? index}`;

function patchChildren(shown, next) {
  const old = new Map([...shown.childNodes].map((node, index) => [keyOf(node, index), node]));
  const wanted = [...next.childNodes].map((node, index) => {
    const kept = old.get(keyOf(node, index));
    old.delete(keyOf(node, index));
    return kept ? patch(kept, node) : node;
  });
  let place = shown.firstChild;
  for (const node of wanted) {
    // A node that is moved loses its selection, so the others make way for it.
    while (node !== place && node.parentNode === shown && getSelection().containsNode(node, true)) place = remove(place);
    if (node === place) place = place.nextSibling;
    else shown.insertBefore(node, place);
  }
  while (place) place = remove(place);
}

function patch(shown, next) {
  if (shown.isEqualNode(next)) return shown;
  if (shown.nodeType === Node.TEXT_NODE) {
    shown.data = next.data;
    return shown;
  }
  shown.getAttributeNames().filter((name) => !next.hasAttribute(name)).forEach((name) => shown.removeAttribute(name));
  [...next.attributes].forEach(({ name, value }) => shown.setAttribute(name, value));
  patchChildren(shown, next);
  return shown;
}

// Removes a node, and returns the one that followed it.
function remove(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}
