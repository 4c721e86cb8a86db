/** @import {Battle, Clock, Period, Rank} from "../types.js" */
/** @import {Words} from "../words.js" */
import { Timer } from "../time.js";
import { element } from "./views.js";

/** However far behind a side is, it keeps this much of the bar, so its score can be read. */
const LEAST_SHARE = 0.18;

/** What stays on the stage: the leaderboard and the battle's bar. */
export class Panels {
  board = element("div", "board");
  battle = element("div", "battle");
  #words;
  #clock;
  #numbers;
  #ticking;

  /** @param {Words} words @param {Clock} clock */
  constructor(words, clock) {
    this.#words = words;
    this.#clock = clock;
    this.#numbers = new Intl.NumberFormat(words.language);
    this.#ticking = new Timer(clock);
  }

  /** @param {Period | null} period @param {Rank[]} top */
  showBoard(period, top) {
    const rows = top.map(({ name, amount }, index) =>
      element(
        "div",
        "rank",
        element("span", "medal", String(index + 1)),
        element("bdi", "name", name),
        element("span", "amount", this.#numbers.format(amount)),
      ),
    );
    const title =
      period && rows.length ? [element("div", "what", this.#words.periods[period])] : [];
    this.board.replaceChildren(...title, ...rows);
  }

  /** @param {Battle | null} battle @param {string} room Its side is drawn first. */
  showBattle(battle, room) {
    this.#ticking.clear();
    if (!battle) return this.battle.replaceChildren();
    const total = battle.sides.reduce((sum, { score }) => sum + score, 0);
    const sides = battle.sides.map(({ score }, index) => {
      const side = element(
        "div",
        "side",
        element("span", "score", this.#numbers.format(score)),
        element("bdi", "what", battle.titles[index] ?? ""),
      );
      side.style.flexGrow = String(100 * Math.max(total ? score / total : 0.5, LEAST_SHARE));
      return side;
    });
    if (battle.sides[0]?.room !== room) sides.reverse();
    const bell = element("div", "bell");
    this.battle.replaceChildren(element("div", "bar", ...sides), bell);
    if (battle.status === "finished") {
      const { won, lost, drawn } = this.#words.battle;
      bell.textContent = battle.winner ? (battle.winner === room ? won : lost) : drawn;
    } else {
      this.#countDown(bell, this.#clock.now() + battle.ends_in_ms);
    }
  }

  close() {
    this.#ticking.clear();
  }

  /** @param {HTMLElement} bell @param {number} endsAt */
  #countDown(bell, endsAt) {
    const leftMs = endsAt - this.#clock.now();
    const seconds = Math.ceil(leftMs / 1000);
    const time = `PK ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    bell.textContent = leftMs > 0 ? time : this.#words.battle.counting;
    if (leftMs > 0) this.#ticking.set(leftMs % 1000 || 1000, () => this.#countDown(bell, endsAt));
  }
}
