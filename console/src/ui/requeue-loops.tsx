import { samples } from "../api/pulse";
import type { RequeueLoop } from "../api/types";
import { count, plural } from "../lib/format";
import { href } from "../lib/route";
import { useStore } from "../lib/store";
import { Warning } from "./layout";
import { HolderLink, MessageLink } from "./values";

const LOOPS_LISTED = 3;

export const useRequeueLoops = (): RequeueLoop[] => useStore(samples).at(-1)?.requeue_loops ?? [];

/** Warns of messages that a consumer keeps giving back with no wait in between. */
export function RequeueWarnings({ where }: { where?: (loop: RequeueLoop) => boolean }) {
  const loops = useRequeueLoops().filter((loop) => where?.(loop) ?? true);
  const unlisted = loops.length - LOOPS_LISTED;
  return (
    <>
      {loops.slice(0, LOOPS_LISTED).map(({ vhost, queue, message_id, returns }) => (
        <Warning key={JSON.stringify([vhost, queue])}>
          Hot requeue loop in <HolderLink kind="queues" vhost={vhost} name={queue} />:{" "}
          {message_id ? <MessageLink vhost={vhost} id={message_id} /> : "a message"} has come back{" "}
          {count(returns)} times with no wait. A <a href={href(["policies"])}>policy</a> with{" "}
          <code>retry-schedule</code> would slow and end it.
        </Warning>
      ))}
      {unlisted > 0 && <Warning>The same goes for {plural(unlisted, "more queue")}.</Warning>}
    </>
  );
}
