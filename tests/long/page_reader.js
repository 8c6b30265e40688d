// Added to a report by browser_test.cpp. It notes what the page shows, tries every button and menu entry, and replaces
// the page by what it saw.
const all = (selector) => [...document.querySelectorAll(selector)];
const isInked = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);

async function chartsDrawn() {
  do await new Promise((wake) => setTimeout(wake, 5));
  while (undrawn.length > 0);
}

async function readPage() {
  await chartsDrawn();
  const seen = {
    title: document.querySelector("h1")?.textContent,
    sections: all("h2")
      .map((heading) => heading.textContent)
      .join("; "),
    charts: all("canvas")
      .filter(isInked)
      .map((canvas) => canvas.ariaLabel),
    text: document.body.innerText,
  };
  for (const button of all("button")) button.click();
  for (let position = 0; position < all("select").length; ++position) {
    const menu = all("select")[position];
    for (let n = menu.length - 1; n >= 0; --n) {
      menu.selectedIndex = n;
      menu.dispatchEvent(new Event("change"));
      await chartsDrawn();
      seen.text += document.body.innerText;
    }
  }
  seen.problems = [
    ...all(".failure, img, [src], [href], canvas:not([data-drawn])").map((one) => one.outerHTML),
    ...all("body, .pane, .scrolls")
      .filter((one) => one.scrollWidth > one.clientWidth + 1)
      .map((one) => `cut off: ${one.innerText.slice(0, 60)}`),
    ...(seen.text.match(/NaN|undefined|Infinity/g) ?? []),
  ];
  document.documentElement.textContent = `SEEN${JSON.stringify(seen).replace(/[<>&\xa0]/g, (c) => escape(c))}SEEN`;
}
readPage();
