// What is cut off, collides, or is too small for a finger.
() => {
  const box = node => node.getBoundingClientRect(), all = s => [...document.querySelectorAll(s)];
  const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1;
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  const root = document.documentElement, found = [];
  if (root.scrollWidth > innerWidth || root.scrollHeight > innerHeight) found.push("the page scrolls");
  for (const node of all("button, select, input").filter(node => node.offsetWidth))
    if (Math.min(box(node).width, box(node).height) < 44 || outside(box(node), box(root))) found.push(node.id);
  for (const node of all("#formula span, #heading, #status"))
    if (node.offsetWidth && outside(box(node), box(root))) found.push(node.textContent);
  for (const svg of all("svg")) {
    const labels = [...svg.querySelectorAll(":scope > text")];
    for (const a of labels)
      if (outside(box(a), box(svg)) || labels.some(b => b !== a && meet(box(a), box(b)))) found.push(a.textContent);
  }
  if (box(all("#stage")[0]).height < Math.min(innerHeight / 5, 280)) found.push("the plot is small");
  return found;
}
