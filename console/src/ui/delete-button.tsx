import { call } from "../api/client";
import { go } from "../lib/route";
import { ask } from "./dialog";

interface Props {
  /** Such as "the queue “orders” in the vhost “/”". */
  what: string;
  consequence: string;
  url: string;
  verb?: keyof typeof pastTense;
  /** The list to return to, when the page itself shows what is deleted. */
  leaveTo?: string;
  small?: boolean;
}

const pastTense = {
  Cancel: "Cancelled",
  Delete: "Deleted",
  Purge: "Purged",
  Close: "Closed",
  Remove: "Removed",
};

/** Sends a DELETE, after saying what will be lost and asking. */
export function DeleteButton({ what, consequence, url, verb = "Delete", leaveTo, small }: Props) {
  const run = async () => {
    await call("DELETE", url);
    if (leaveTo) go([leaveTo]);
    return `${pastTense[verb]} ${what}.`;
  };
  const title = `${verb} ${what}?`;
  return (
    <button
      class={small ? "small risky" : "risky"}
      onClick={() =>
        ask({
          title,
          body: <p>{consequence}</p>,
          submit: verb === "Cancel" ? "Cancel it" : verb,
          danger: true,
          run,
        })
      }
    >
      {verb}
    </button>
  );
}
