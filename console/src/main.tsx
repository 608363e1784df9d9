import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/messages.css";
import "./styles/topology.css";
import "./styles/phone.css";
import "./lib/repeats";
import "./lib/theme";

import { render } from "preact";
import { token } from "./api/client";
import { endSignOn } from "./api/sign-on";
import { Shell } from "./app/shell";
import { SignIn, signOnFailure } from "./app/sign-in";
import { useStore } from "./lib/store";

function App() {
  return useStore(token) ? <Shell /> : <SignIn />;
}

void endSignOn()
  .catch((failure: unknown) => signOnFailure.set((failure as Error).message))
  .then(() => render(<App />, document.body));
