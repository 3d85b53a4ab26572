// DOM updates. None parses HTML, so text from users and files cannot inject markup.

export const getElement = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setVisible(element, isVisible) {
  element.toggleAttribute("hidden", !isVisible);
}

/** Keep one clone of a template in `parent` per item, and call `renderItem(clone, item, index)`. */
export function renderList(parent, templateId, items, renderItem) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) {
    parent.append(getElement(templateId).content.firstElementChild.cloneNode(true));
  }
  items.forEach((item, index) => renderItem(parent.children[index], item, index));
}

export function appendSvgElement(parent, tagName, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return parent.appendChild(element);
}

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);
