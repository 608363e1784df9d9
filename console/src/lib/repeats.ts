// An action is over in milliseconds. So the second half of a double click, or a key that is held
// down, would do it again, or hit whatever has moved under the pointer.

function refuseRepeat(event: Event, repeats: boolean, selector: string): void {
  if (!repeats || !(event.target instanceof Element) || !event.target.closest(selector)) return;
  event.preventDefault();
  event.stopPropagation();
}

const BUTTONS = "button:not(.repeatable)";

addEventListener("click", (event) => refuseRepeat(event, event.detail > 1, BUTTONS), true);
addEventListener(
  "keydown",
  (event) => refuseRepeat(event, event.repeat && event.key === "Enter", `${BUTTONS}, input`),
  true,
);
