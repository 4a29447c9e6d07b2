// A double click, or a key that is held down, presses a button once. Its second press would undo the first, or land
// on whatever took the button's place. A button with `data-repeats` takes every press.

const isPressedOnce = (target) => target.closest?.("button:not([data-repeats])");

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

export function ignoreRepeats() {
  const onClick = (event) => {
    if (event.detail > 1 && isPressedOnce(event.target)) swallow(event);
  };
  const onKey = (event) => {
    if (event.repeat && event.key === "Enter" && isPressedOnce(event.target)) swallow(event);
  };
  document.addEventListener("click", onClick, { capture: true });
  document.addEventListener("keydown", onKey, { capture: true });
}
