import { useCallback, useState } from "preact/hooks";
import type { Message } from "../api/types";
import { ONCE, useLoad } from "../api/use-api";
import { bytes } from "../lib/format";
import { indented } from "../lib/json";
import { copy, download } from "../lib/transfer";
import { Switch, Warning } from "../ui/layout";
import {
  type Located,
  PAYLOAD_BYTES_LISTED,
  decode,
  hexDump,
  loadMessage,
  textOf,
  visible,
  withWholePayload,
} from "./payload";

/** More would make the page slow. */
const PAYLOAD_BYTES_SHOWN = 256 << 10;

export function PayloadView({ located, listed }: { located: Located; listed: Message }) {
  const { payload_bytes: size } = listed;
  const loadMore = useCallback(
    async (signal: AbortSignal) =>
      size > PAYLOAD_BYTES_LISTED ? loadMessage(located, PAYLOAD_BYTES_SHOWN, signal) : undefined,
    [located, size],
  );
  const longer = useLoad(loadMore, ONCE).data;
  const text = textOf(longer ?? listed);
  const shownBytes = longer ? PAYLOAD_BYTES_SHOWN : PAYLOAD_BYTES_LISTED;
  const binary = text === undefined;
  const formatted = binary ? undefined : indented(text);
  const [form, setForm] = useState<"Formatted" | "As sent">("Formatted");

  const [outcome, setOutcome] = useState<string | Error>();
  const withWhole = (use: (whole: Message) => string) => () => {
    withWholePayload(located, listed)
      .then(use)
      .then(setOutcome, (error: unknown) => setOutcome(error as Error));
  };
  const copyWhole = withWhole((whole) => {
    const wholeText = textOf(whole);
    copy(wholeText ?? whole.payload);
    return wholeText === undefined ? "Copied as base64." : "Copied.";
  });
  const downloadWhole = withWhole((whole) => {
    const wholeText = textOf(whole);
    const extension = formatted ? "json" : wholeText === undefined ? "bin" : "txt";
    download(`${whole.message_id ?? "message"}.${extension}`, wholeText ?? decode(whole.payload));
    return "";
  });

  return (
    <>
      <div class="spread">
        <h3>
          Payload, {bytes(size)} {binary && "of binary data"}
        </h3>
        <div class="actions">
          <small aria-live="polite">{typeof outcome === "string" && outcome}</small>
          {formatted && (
            <Switch options={["Formatted", "As sent"] as const} chosen={form} choose={setForm} />
          )}
          <button class="small" onClick={copyWhole}>
            Copy
          </button>
          <button class="small" onClick={downloadWhole}>
            Download
          </button>
        </div>
      </div>
      {outcome instanceof Error && <Warning>{outcome.message}</Warning>}
      <pre class="payload" tabIndex={0}>
        {binary
          ? hexDump(decode((longer ?? listed).payload))
          : visible((form === "Formatted" ? formatted : undefined) ?? text)}
      </pre>
      {size > shownBytes && (
        <small>This is the first {bytes(shownBytes)}. Copy and Download give it all.</small>
      )}
    </>
  );
}
