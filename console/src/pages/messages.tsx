import { useLayoutEffect, useRef } from "preact/hooks";
import { path } from "../api/client";
import { useSession } from "../api/session";
import type { TraceEvent } from "../api/types";
import { LIVE, isMissing, useApi } from "../api/use-api";
import { go, href, route } from "../lib/route";
import { useStore } from "../lib/store";
import { Timeline } from "../messages/timeline";
import { Whereabouts } from "../messages/whereabouts";
import { Entries, Field, VhostChoice } from "../ui/form";
import { Await, Card, Empty, PageHeader } from "../ui/layout";

function TracingHint() {
  return (
    <>
      Messages are traced in queues with the argument <code>x-track</code>, or a{" "}
      <a href={href(["policies"])}>policy</a> with <code>track</code>. Its value, such as{" "}
      <code>1d</code>, is how long events are kept.
    </>
  );
}

function Trace({ vhost, id }: { vhost: string; id: string }) {
  const loaded = useApi<{ events: TraceEvent[] }>(path(["trace", vhost, id]), LIVE);
  if (isMissing(loaded.error)) {
    return (
      <Empty>
        No trace of “<span class="name">{id}</span>” in the vhost “<span class="name">{vhost}</span>
        ”. <TracingHint />
      </Empty>
    );
  }
  return (
    <Await loaded={loaded}>
      {({ events }) => (
        <>
          <Whereabouts vhost={vhost} events={events} />
          <Card title="Timeline">
            <Timeline vhost={vhost} events={events} />
          </Card>
        </>
      )}
    </Await>
  );
}

function search(event: SubmitEvent) {
  event.preventDefault();
  const form = new Entries(event.currentTarget as HTMLFormElement);
  go(["messages"], { id: form.text("id"), vhost: form.text("vhost") });
}

export function MessagesPage() {
  const session = useSession();
  const { query } = useStore(route);
  const id = query.get("id") ?? "";
  const vhost = query.get("vhost") ?? session.vhost;
  const searched = JSON.stringify([vhost, id]);
  // Going back in the history must also put the earlier id back in the field.
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const input = form.current?.querySelector("input");
    if (input) input.value = id;
  }, [id]);
  return (
    <>
      <PageHeader title="Find a message" />
      <form class="search" role="search" ref={form} onSubmit={search}>
        <Field label="Message id" name="id" required autofocus />
        {session.vhosts.length > 1 && <VhostChoice key={vhost} initial={vhost} />}
        <button class="primary">Find</button>
      </form>
      {id ? (
        <Trace key={searched} vhost={vhost} id={id} />
      ) : (
        <Empty>
          <TracingHint />
        </Empty>
      )}
    </>
  );
}
