// Numbers, times and names as an editor reads them.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
const NOTHING = "–";

const numbers = (options) => {
  const format = new Intl.NumberFormat("en", options);
  return (value) => (Number.isFinite(value) ? format.format(value).replace("-", "−") : NOTHING);
};
const digits = (count) => ({ minimumFractionDigits: count, maximumFractionDigits: count });

export const whole = numbers(digits(0));
export const compact = numbers({ notation: "compact", maximumSignificantDigits: 3 });
export const share = numbers({ style: "percent", ...digits(0) });
export const tick = numbers({ style: "percent", maximumSignificantDigits: 3 });
export const change = numbers({ style: "percent", signDisplay: "exceptZero", ...digits(1) });

const usualRate = numbers({ style: "percent", ...digits(1) });
const smallRate = numbers({ style: "percent", ...digits(2) });
export const rate = (value) => (value < 0.01 ? smallRate : usualRate)(value);

const times = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return (time) => (Number.isFinite(time) ? format.format(time) : NOTHING);
};
export const clock = times({ hour: "2-digit", minute: "2-digit" });
export const day = times({ weekday: "short", day: "numeric", month: "short" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;

export function duration(milliseconds) {
  const seconds = Math.max(Math.round(milliseconds / 1000), 0);
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
