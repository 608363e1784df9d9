import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { DAY, SECOND, dateTime } from "../lib/format";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";

export interface Series {
  label: string;
  /** A colour's name in the styles. */
  tone: string;
}

/** Everything about a chart but its data. Keep it in a constant: a new one rebuilds the chart. */
export interface Design {
  series: Series[];
  format: (value: number) => string;
  /** Each value covers the time from its own to the next. */
  bars?: boolean;
  height: number;
  /** The least time that the axis covers, so that the first few values are not stretched. */
  minimumSpan?: number;
}

function timeLabel(at: number, step: number, span: number): string {
  const text = dateTime(at);
  if (step >= DAY) return span > 300 * DAY ? text.slice(0, 10) : text.slice(5, 10);
  if (span > DAY) return text.slice(5, 16);
  return step >= 60 * SECOND ? text.slice(11, 16) : text.slice(11);
}

function timeRange(
  times: ArrayLike<number>,
  { bars, minimumSpan = 0 }: Design,
): uPlot.Range.MinMax {
  const last = times[times.length - 1] ?? Date.now();
  const first = times[0] ?? last;
  const barWidth = bars ? (times[1] ?? first) - first : 0;
  return [Math.min(first, last - minimumSpan), last + barWidth];
}

function options(design: Design, host: HTMLElement): uPlot.Options {
  const { series, format, bars, height } = design;
  const styles = getComputedStyle(host);
  const colour = (name: string) => styles.getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour("muted"),
    font: `11px ${styles.fontFamily}`,
    ticks: { show: false },
  };
  const shown = (plot: uPlot, value: number | null, index: number, at: number | null) => {
    const figure = at === null && !bars ? plot.data[index]?.at(-1) : value;
    return figure === null || figure === undefined ? "–" : format(figure);
  };
  return {
    width: host.clientWidth,
    height,
    ms: 1,
    padding: [12, 24, 0, 0],
    cursor: { y: false, drag: { x: false, y: false }, points: { size: bars ? 0 : 6 } },
    legend: { markers: { width: 0, fill: (_, index) => colour(series[index - 1]?.tone ?? "") } },
    scales: {
      x: { range: (plot) => timeRange(plot.data[0], design) },
      y: { range: (_, _min, max) => [0, Math.max(max, 1) * 1.1] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 90,
        grid: { show: false },
        values: (_, splits, _axis, _space, step) =>
          splits.map((at) => timeLabel(at, step, step * splits.length)),
      },
      {
        ...axis,
        size: 58,
        incrs: [...Array(12).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)),
        space: 24,
        grid: { stroke: colour("line"), width: 1 },
        values: (_, splits) => splits.map(format),
      },
    ],
    series: [
      {
        label: bars ? "From" : "At",
        class: "moment",
        value: (_, at: number | null) => (at === null ? "–" : dateTime(at)),
      },
      ...series.map(({ label, tone }) => ({
        label,
        value: shown,
        points: { show: false },
        ...(bars
          ? { fill: colour(tone), width: 0, paths: uPlot.paths.bars?.({ size: [0.85], align: 1 }) }
          : { stroke: colour(tone), width: 1.75 }),
      })),
    ],
  };
}

/** `data` holds the times, then one row of values for each series. */
export function Chart({ design, data }: { design: Design; data: uPlot.AlignedData }) {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const currentTheme = useStore(theme);

  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return;
    const created = new uPlot(
      options(design, element),
      [[], ...design.series.map(() => [])],
      element,
    );
    const observer = new ResizeObserver(() =>
      created.setSize({ width: element.clientWidth, height: design.height }),
    );
    observer.observe(element);
    plot.current = created;
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [design, currentTheme]);

  useLayoutEffect(() => plot.current?.setData(data), [design, currentTheme, data]);

  return <div class={design.bars ? "chart bars" : "chart"} ref={host} />;
}
