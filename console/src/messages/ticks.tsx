import { useState } from "preact/hooks";
import type { Message, MessageId } from "../api/types";
import type { Column } from "../ui/table";

export interface Ticks {
  /** From every page and search, not just the one that is shown. */
  chosen: Message[];
  clear: () => void;
  column: (items: Message[]) => Column<Message>;
}

export function useTicks(): Ticks {
  const [ticked, setTicked] = useState(new Map<MessageId, Message>());
  const has = (message: Message) => ticked.has(message.id);
  const box = (label: string, messages: Message[]) => {
    const checked = messages.every(has);
    const toggle = () => {
      const next = new Map(ticked);
      for (const message of messages) {
        if (checked) next.delete(message.id);
        else next.set(message.id, message);
      }
      setTicked(next);
    };
    return <input type="checkbox" aria-label={label} checked={checked} onChange={toggle} />;
  };
  return {
    chosen: [...ticked.values()],
    clear: () => setTicked(new Map()),
    column: (items) => ({
      label: "Chosen",
      look: "tick",
      header: box("Choose this page", items),
      cell: (message) => box("Choose", [message]),
    }),
  };
}
