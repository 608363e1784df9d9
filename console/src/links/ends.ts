import type { FederationLink, Holder, Shovel } from "../api/types";

/** One end of a shovel or a federation link. */
export interface End extends Holder {
  /** Empty for this broker. */
  host: string;
}

function placeOf(uri = ""): { host: string; vhost: string } {
  const [, host = "", vhost = ""] = /^\w+:\/\/([^/]*)\/?(.*)$/.exec(uri) ?? [];
  return { host, vhost: decodeURIComponent(vhost) || "/" };
}

export function shovelEnd(shovel: Shovel, side: "src" | "dest"): End {
  const { host, vhost } = placeOf(shovel[`${side}_uri`]);
  const queue = shovel[`${side}_queue`] ?? shovel[`${side}_address`];
  return {
    host: shovel[`${side}_protocol`] === "local" ? "" : host,
    vhost,
    kind: queue === undefined ? "exchanges" : "queues",
    name: queue ?? shovel[`${side}_exchange`] ?? "(each message's own)",
  };
}

export function federationEnds(link: FederationLink): [upstream: End, here: End] {
  const { type, vhost } = link;
  const kind = `${type}s` as const;
  return [
    { ...placeOf(link.uri), kind, name: link[`upstream_${type}`] ?? "" },
    { host: "", vhost, kind, name: link[type] ?? "" },
  ];
}

export const placeInWords = ({ host, vhost }: End): string => `${host || "here"}, vhost ${vhost}`;

/** A URI as it may be shown. */
export const withoutLogin = (uri: string): string =>
  uri.replace(/\/\/[^/]*@/, "//").replace(/\?.*/s, "");
