package nqm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestManual(t *testing.T) { clitest.Manual(t, t.TempDir(), "nqm.md") }

// hub notes each request that it takes, as "path authorization body".
type hub struct {
	url string
	// refuse may answer a request in the hub's place.
	refuse func(r *http.Request, body string) (status int, reply string)

	mu    sync.Mutex
	taken []string
}

func startHub(t *testing.T, refuse func(*http.Request, string) (int, string)) *hub {
	h := &hub{refuse: refuse}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

func (h *hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if h.refuse != nil {
		if status, reply := h.refuse(r, string(body)); status != 0 {
			w.WriteHeader(status)
			io.WriteString(w, reply)
			return
		}
	}
	h.taken = append(h.taken, strings.Join(slices.Concat([]string{r.URL.Path}, r.Header["Authorization"], []string{string(body)}), " "))
	io.WriteString(w, `{"access_token":"T0KEN-1","error":null,"response":{"id":"new1"},"result":{"ok":1,"errors":[]}}`)
}

func (h *hub) requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.taken)
}

// prepare writes in.csv, and a config with the given members.
func (h *hub) prepare(t *testing.T, members, csv string) (dir string) {
	dir = t.TempDir()
	clitest.Write(t, dir, "in.csv", csv)
	clitest.Write(t, dir, "config.js", `"use strict";
module.exports = { commandHost: "`+h.url+`/", sourceFile: "in.csv", `+members+"\n};\n")
	return dir
}

type outcome struct {
	clitest.Result
	rejects string
}

func run(t *testing.T, dir string, flags ...string) outcome {
	result := clitest.Run(t, dir, "", append([]string{"import", "config.js", "--rejects", "rejects.jsonl"}, flags...)...)
	return outcome{result, clitest.Read(t, dir, "rejects.jsonl")}
}

// values lists what the hub has taken in the field k.
func (h *hub) values() string {
	var all []string
	for _, rest := range strings.Split(strings.Join(h.requests(), ""), `"k":"`)[1:] {
		value, _, _ := strings.Cut(rest, `"`)
		all = append(all, value)
	}
	return strings.Join(all, " ")
}

const (
	first = `targetDataset: {id: "ds1", scheme: {fields: [
		{name: "k", storageType: "string", key: true}, {name: "v", storageType: "number"}]}},`
	second = `targetDataset: {id: "ds1", scheme: {k: "String", v: "Number"}}, schemaMapping: [{target: "k"}, {target: "v"}],`
	third  = `credentials: "id:secret", targetDataset: "ds1", schema: {k: "String", v: "Number"},`

	signIn = `/token Basic id:secret {"grant_type":"client_credentials"}`
)
