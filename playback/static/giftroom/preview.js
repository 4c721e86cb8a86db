import { Effects } from "./effects/effects.js";
import { browserClock as clock } from "./time.js";

// The admin's preview of a gift's effect, on the players that viewers have.
const preview = document.getElementById("effect-preview");
const [frame, button, failure] = /** @type {HTMLElement[]} */ ([...(preview?.children ?? [])]);

if (preview && frame && button && failure) {
  const effect = JSON.parse(preview.dataset.effect ?? "");
  const effects = new Effects({
    clock,
    budgetBytes: 2 ** 24,
    onOutcome(_format, outcome) {
      preview.dataset.outcome = outcome;
      failure.hidden = outcome === "played";
    },
  });
  effects.preload([effect]);
  button.addEventListener("click", () => {
    const finish = () => {
      stop();
      button.removeAttribute("disabled");
    };
    const onBegin = () => clock.after(effect.duration_ms, finish);
    const stop = effects.play(effect, frame, { onBegin, onFail: finish });
    button.setAttribute("disabled", "");
  });
}
