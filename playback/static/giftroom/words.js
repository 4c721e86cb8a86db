/** @param {number} senders */
const upTo99 = (senders) => (senders > 99 ? "99+" : String(senders));

const ENGLISH = {
  language: "en",
  someone: "Someone",
  sent: "sent",
  otherGifts: "other gifts",
  periods: {
    hour: "Top this hour",
    day: "Top today",
    week: "Top this week",
    all: "Top of all time",
  },
  battle: { counting: "Counting…", won: "Victory", lost: "Defeat", drawn: "Draw" },
  /** @param {number} senders */
  peopleSent: (senders) => (senders === 1 ? "1 person sent" : `${upTo99(senders)} people sent`),
  /** @type {Record<string, string>} */
  refusals: {
    amount_too_large: "That is more than one send may cost.",
    forbidden: "Sign in to send gifts.",
    insufficient_balance: "Your balance is too low.",
    not_found: "This gift is not on sale.",
    outcome_unknown: "We could not confirm this gift. Check your balance before you send it again.",
    price_changed: "The price has changed. You were not charged.",
    rate_limited: "Too fast. Try again in a moment.",
    room_paused: "Gifts are paused in this room.",
    spend_limit: "This is over your spending limit.",
    unauthenticated: "Sign in to send gifts.",
    wallet_frozen: "Your wallet is frozen. Please contact support.",
  },
  notices: {
    paused: "Gifts are paused in this room.",
    pausedForLoad: "It is very busy, so gifts are paused here for a while.",
    slow: "It is busy, so a gift may take longer to send.",
    reducedEffects: "Gift effects are reduced for now.",
  },
  notSent: "The gift was not sent. You were not charged.",
};

/** @typedef {typeof ENGLISH} Words */

/** @type {Words} */
const CHINESE = {
  language: "zh-Hans",
  someone: "神秘人",
  sent: "送出",
  otherGifts: "其他礼物",
  periods: { hour: "小时榜", day: "日榜", week: "周榜", all: "总榜" },
  battle: { counting: "结算中…", won: "胜利", lost: "失败", drawn: "平局" },
  peopleSent: (senders) => `${upTo99(senders)} 人送出`,
  refusals: {
    amount_too_large: "超出单次送礼上限。",
    forbidden: "请先登录再送礼。",
    insufficient_balance: "余额不足。",
    not_found: "该礼物已下架。",
    outcome_unknown: "无法确认是否送出，请先查看余额再重试。",
    price_changed: "价格已变动，本次未扣费。",
    rate_limited: "操作太快，请稍后再试。",
    room_paused: "本直播间已暂停送礼。",
    spend_limit: "已超出消费限额。",
    unauthenticated: "请先登录再送礼。",
    wallet_frozen: "钱包已冻结，请联系客服。",
  },
  notices: {
    paused: "本直播间已暂停送礼。",
    pausedForLoad: "当前人气火爆，本直播间暂时无法送礼。",
    slow: "当前较为繁忙，送礼可能稍慢。",
    reducedEffects: "礼物特效已暂时简化。",
  },
  notSent: "礼物未送出，本次未扣费。",
};

/** @param {string} language A BCP 47 tag. */
export const wordsFor = (language) => (/^zh\b/i.test(language) ? CHINESE : ENGLISH);
