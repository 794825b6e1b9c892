// The operator token: from the link, or typed.

import { useState } from "preact/hooks";
import { ApiError, sendRequest } from "./api";
import { formatLink, readRoute } from "./common/route";

/** Moves a token from the URL, where it could be copied with a link, to this tab's storage. Returns whether there was one. */
export function takeTokenFromUrl(): boolean {
  const { token } = readRoute();
  if (!token) return false;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", formatLink({ token: undefined }));
  return true;
}

export function SignIn({ onSignedIn }: { onSignedIn: () => void }) {
  const [error, setError] = useState(
    sessionStorage.getItem("token")
      ? "The server no longer accepts this tab's token. It makes a new one at each start."
      : "",
  );
  const onSubmit = async (event: SubmitEvent) => {
    event.preventDefault();
    const token = `${new FormData(event.currentTarget as HTMLFormElement).get("token")}`.trim();
    try {
      // Any other character cannot be sent in a header.
      if (!/^[ -~]+$/.test(token)) throw new ApiError(401, "");
      sessionStorage.setItem("token", token);
      await sendRequest("teams");
      onSignedIn();
    } catch (caught) {
      setError((caught as ApiError).status === 401 ? "That token is wrong." : (caught as Error).message);
    }
  };
  return (
    <form class="sign-in" onSubmit={onSubmit}>
      <h1>Consort</h1>
      <label>
        Operator token{" "}
        <input ref={(input) => input?.focus()} name="token" type="password" required autocomplete="off" />
      </label>
      {error && (
        <p class="error" role="alert">
          {error}
        </p>
      )}
      <p class="quiet">It is in the link that the server printed, or in CONSORT_OPERATOR_TOKEN.</p>
      <button type="submit" class="primary">
        Open
      </button>
    </form>
  );
}
