// Package webui holds the hub's web page: plain HTML, CSS and JavaScript modules
// that are served as they are written.
package webui

import (
	"embed"
	"html"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed *.html assets
var files embed.FS

// policy allows nothing from another site, no inline script, and no framing.
const policy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Index sends the page.
func Index(w http.ResponseWriter, _ *http.Request) { send(w, http.StatusOK, "index.html") }

// Asset sends the script, style sheet or icon that the path's {name} names.
// Assets hold no data.
func Asset(w http.ResponseWriter, r *http.Request) {
	send(w, http.StatusOK, "assets/"+r.PathValue("name"))
}

// SendSignInForm sends the form that asks for the token. alert, unless empty, is shown in it.
func SendSignInForm(w http.ResponseWriter, status int, alert string) {
	form, _ := files.ReadFile("signin.html") // it is embedded
	if alert != "" {
		form = []byte(strings.Replace(string(form), ` role="alert" hidden>`, ` role="alert">`+html.EscapeString(alert), 1))
	}
	write(w, status, ".html", form)
}

func send(w http.ResponseWriter, status int, name string) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		http.NotFound(w, nil)
		return
	}
	write(w, status, path.Ext(name), data)
}

// write names the types itself, since on Windows the registry may not know them.
func write(w http.ResponseWriter, status int, extension string, data []byte) {
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	h := w.Header()
	h.Set("Content-Type", types[extension]+"; charset=utf-8")
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	w.Write(data) // a client that has gone needs no answer
}
