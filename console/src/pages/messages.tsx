import { useLayoutEffect, useRef } from "preact/hooks";
import { path } from "../api/client";
import { isMissing } from "../api/errors";
import { useSession } from "../api/session";
import type { Trace } from "../api/types";
import { LIVE, RELAXED, useApi } from "../api/use-api";
import { href, hrefWith, route } from "../lib/route";
import { useStore } from "../lib/store";
import { Timeline } from "../messages/timeline";
import { Whereabouts } from "../messages/whereabouts";
import { Entries } from "../ui/entries";
import { Field } from "../ui/fields";
import { Await, Card, Empty, PageHeader } from "../ui/layout";

/** One id in more vhosts than this is shown by choosing one. */
const VHOSTS_SHOWN = 5;

function TracingHint() {
  return (
    <>
      This finds messages in queues that you may read and that are traced: see Tracing in a{" "}
      <a href={href(["policies"])}>policy</a>. Any other is found by the search box on its{" "}
      <a href={href(["queues"])}>queue</a>.
    </>
  );
}

function NoTrace({ id, vhost }: { id: string; vhost?: string }) {
  return (
    <Empty>
      <span class="name">
        No trace of “{id}” in {vhost ? `the vhost “${vhost}”` : "any vhost"}.
      </span>{" "}
      <TracingHint />
    </Empty>
  );
}

function TraceInVhost({ vhost, id }: { vhost: string; id: string }) {
  const loaded = useApi<Trace>(path(["trace", vhost, id]), LIVE);
  if (isMissing(loaded.error)) return <NoTrace id={id} vhost={vhost} />;
  return (
    <Await loaded={loaded}>
      {(trace) => (
        <>
          <Whereabouts vhost={vhost} trace={trace} />
          <Card title={`Timeline in the vhost ${vhost}`}>
            <Timeline vhost={vhost} events={trace.events} />
          </Card>
        </>
      )}
    </Await>
  );
}

function TraceAnywhere({ id }: { id: string }) {
  const several = useSession().vhosts.length > 1;
  return (
    <Await loaded={useApi<{ vhost: string }[]>(path(["trace", id]), RELAXED)}>
      {(found) =>
        found.length === 0 ? (
          <NoTrace id={id} />
        ) : (
          found.map(({ vhost }, index) => (
            <div key={vhost} class="stack">
              {several && (
                <h2 class="name">
                  In the vhost <a href={hrefWith({ vhost })}>{vhost}</a>
                </h2>
              )}
              {index < VHOSTS_SHOWN && <TraceInVhost vhost={vhost} id={id} />}
            </div>
          ))
        )
      }
    </Await>
  );
}

function search(event: SubmitEvent) {
  event.preventDefault();
  location.hash = hrefWith({
    id: new Entries(event.currentTarget as HTMLFormElement).text("id").trim(),
  });
}

export function MessagesPage() {
  const { scope } = useSession();
  const id = useStore(route).query.get("id") ?? "";
  // Going back in the history must also put the earlier id back in the field.
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const input = form.current?.querySelector("input");
    if (input) input.value = id;
  }, [id]);
  return (
    <>
      <PageHeader title="Find a message" vhost={scope} />
      <form class="search" role="search" ref={form} onSubmit={search}>
        <Field label="Message id" name="id" required autofocus />
        <button class="primary">Find</button>
      </form>
      {!id && (
        <Empty>
          <TracingHint />
        </Empty>
      )}
      {id &&
        (scope ? (
          <TraceInVhost key={id} vhost={scope} id={id} />
        ) : (
          <TraceAnywhere key={id} id={id} />
        ))}
    </>
  );
}
