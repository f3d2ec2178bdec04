// Keeps a link's target through the sign-in: a redirect inherits the fragment of the request's URL.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
form.addEventListener("submit", () => form.setAttribute("action", "signin" + location.hash));
