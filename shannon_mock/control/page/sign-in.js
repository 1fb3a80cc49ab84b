// Asks for the control token when the control API refuses a call.

import { setUnauthorizedListener } from "./api.js";
import { getElement, setText } from "./dom.js";

const REJECTION_MESSAGE = "That is not this mock's control token.";

const form = getElement("sign-in", HTMLFormElement);
const tokenInput = getElement("sign-in-token", HTMLInputElement);
const errorLabel = getElement("sign-in-error");

function showForm() {
  if (!form.hidden) return;
  form.hidden = false;
  document.body.classList.add("signed-out");
  // A valid token would have been redirected out of the URL.
  if (new URLSearchParams(location.search).has("token")) {
    history.replaceState(null, "", location.pathname + location.hash);
    setText(errorLabel, REJECTION_MESSAGE);
  }
  tokenInput.focus();
}

async function submitToken() {
  try {
    // The redirect sets the cookie.
    const response = await fetch(`./?token=${encodeURIComponent(tokenInput.value.trim())}`);
    if (response.redirected) location.reload();
    else setText(errorLabel, REJECTION_MESSAGE);
  } catch {
    setText(errorLabel, "The mock is not responding.");
  }
}

setUnauthorizedListener(showForm);
form.onsubmit = (event) => {
  event.preventDefault();
  submitToken();
};
