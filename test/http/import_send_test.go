package http_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"datastash/internal/testutil/clitest"
)

// answerBatch is a CRM's batch endpoint, which reports a row without a valid email in a 200 response.
func answerBatch(w http.ResponseWriter, r request) {
	var batch struct{ Records []struct{ Email string } }
	json.Unmarshal([]byte(r.Text), &batch)
	var results []string
	for _, record := range batch.Records {
		if name, _, isValid := strings.Cut(record.Email, "@"); isValid {
			results = append(results, fmt.Sprintf(`{"id":"c-%s","error":null}`, name))
		} else {
			results = append(results, `{"error":"invalid email"}`)
		}
	}
	fmt.Fprintf(w, `{"results":[%s]}`, strings.Join(results, ","))
}

func TestRowResultsAndRerun(t *testing.T) {
	t.Parallel()
	for flag, path := range map[string]string{"--row-errors": "results[].error", "--row-success": "$.results[*].id"} {
		a, directory := serve(t, answerBatch), createSource(t, "email,note\nann@x,\"a\nb\"\nbo,c\ncy@x,d\n")
		arguments := []string{"rows.csv", "--to", a.URL, "--wrap", "records", flag, path, "--responses", "responses.jsonl"}
		holds(t, runImport(t, directory, nil, 0, append(arguments, "--dry-run")...).Stderr, "3 read")
		holds(t, runImport(t, directory, nil, 3, arguments...).Stderr, "rows.csv:4", "invalid email", "2 written")
		clitest.Write(t, directory, "rows.csv", "email,note\nann@x,\"a\nb\"\nbo@x,c\ncy@x,d\n")
		runImport(t, directory, nil, 0, arguments...)
		same(t, a.each(body), `{"records":[{"email":"ann@x","note":"a\nb"},{"email":"bo","note":"c"},{"email":"cy@x","note":"d"}]}`, `{"records":[{"email":"bo@x","note":"c"}]}`)
		holds(t, clitest.Read(t, directory, "responses.jsonl"),
			`{"source":"rows.csv","line":2,"status":200,"response":{"id":"c-ann","error":null}}`,
			`"line":4,"status":200,"response":{"error":"invalid email"},"error":"the API reports a failure: `,
			`"line":5,"status":200,"response":{"id":"c-cy"`, `"line":4,"status":200,"response":{"id":"c-bo"`)
	}
}

func TestUnusableRowResultsStopTheRun(t *testing.T) {
	t.Parallel()
	for reply, expected := range map[string]string{
		`{"results":[{"id":7}]}`: `1 result at "results[]" for 2 rows`,
		`{"id":7}`:               "no array of results",
		`<p>id 7`:                "not JSON",
	} {
		a, directory := serve(t, func(w http.ResponseWriter, _ request) { io.WriteString(w, reply) }), createSource(t, numbered(2))
		result := runImport(t, directory, nil, 1, "rows.csv", "--to", a.URL, "--batch-size", "2", "--row-errors", "results[].error", "--responses", "r.jsonl")
		holds(t, result.Stderr, expected)
		lacks(t, result.Stderr, "set aside")
		holds(t, clitest.Read(t, directory, "r.jsonl"), `"line":3,"status":200,"index":1,"response":`)
	}
}

func TestMethodTemplateAndTypedMapping(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	clitest.Write(t, directory, "rows.jsonl", `{"id":"a/1","n":1.5,"tags":["x"],"note":null}`+"\n"+`{"id":"b","n":2}`+"\n")
	a := serve(t, func(w http.ResponseWriter, r request) {
		if r.Method == http.MethodDelete && r.URL.Path == "/b" {
			http.Error(w, "locked", http.StatusConflict)
		}
	})
	runImport(t, directory, nil, 0, "rows.jsonl", "--to", a.URL+"/%{id}", "--http-method", "PUT", "--rate-limit", "500",
		"--mapping", `{"p":{"n":"%{n}","text":"#%{n}","tags":"%{tags}","note":"%{note}"},"v":2}`)
	same(t, slices.Sorted(slices.Values(a.each(func(r request) string { return r.Method + r.RequestURI + r.Text }))),
		`PUT/a%2F1{"p":{"n":1.5,"text":"#1.5","tags":["x"],"note":null},"v":2}`, `PUT/b{"p":{"n":2,"text":"#2"},"v":2}`)
	result := runImport(t, directory, nil, 3, "rows.jsonl", "--to", a.URL+"/%{id}", "--http-method", "delete", "--responses", "r.jsonl")
	holds(t, result.Stderr, "1 written")
	holds(t, clitest.Read(t, directory, "r.jsonl"), `"line":1,"status":200,"response":null`, `"line":2,"status":409,"error":`, "locked")
}

func TestInvalidSendFlags(t *testing.T) {
	t.Parallel()
	a, directory := serve(t, nil), createSource(t, numbered(1))
	addresses := strings.NewReplacer("URL", a.URL, "HOST", a.Listener.Addr().String())
	for arguments, expected := range map[string]string{
		"--to URL --http-method get":                  "must be post, put, patch or delete",
		"--to URL --rate-limit -1":                    "positive number",
		"--to URL --wrap r --row-errors error":        "one result for a whole batch",
		"--to URL --row-errors a[].b --row-success c": "same array",
		"--to URL --row-errors a..b":                  "is not a path",
		"--to URL --mapping [1]":                      "must be an object",
		"--to URL --oauth2-scope read":                "needs --oauth2-token-url",
		"--to URL --responses rows.csv":               "names the source",
		"--to URL --responses r --nats nats://HOST":   "does not go with --nats",
		"--to out.csv --wrap records":                 "--wrap needs an http(s) URL",
	} {
		holds(t, runImport(t, directory, nil, 2, strings.Fields("rows.csv "+addresses.Replace(arguments))...).Stderr, expected)
	}
	holds(t, runImport(t, directory, nil, 1, "rows.csv", "--to", a.URL, "--mapping", `{"a":"%{noet}"}`).Stderr, `there is no column "noet"`)
	if a.count() > 0 {
		t.Errorf("%d requests, expected none", a.count())
	}
}

func runLookup(t *testing.T, options string) string {
	config := fmt.Sprintf(`input { stdin { codec => json_lines } } filter { http { verb => POST %s } } output { stdout { codec => json_lines } }`, options)
	return clitest.Run(t, t.TempDir(), `{"n":1}`+"\n", "-e", config).Stdout
}

func TestFilterRetriesThrottledPost(t *testing.T) {
	t.Parallel()
	tokens := startTokenServer(t, 2, 3600)
	a := serve(t, func(w http.ResponseWriter, r request) {
		if tokens.authorize(w, r) && r.N < 4 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	output := runLookup(t, fmt.Sprintf(`url => %q body => { "v" => "%%{n}" } typed_body => true `+oauth2Options, a.URL, tokens.URL))
	holds(t, output, `"body":""`)
	same(t, slices.Compact(a.each(body)), `{"v":1}`)
}

func TestFilterRetriesPostAfterGoAway(t *testing.T) {
	t.Parallel()
	a := newAPI(t, func(w http.ResponseWriter, _ request) { io.WriteString(w, "processed") })
	var connectionCount atomic.Int32
	a.EnableHTTP2 = true
	// The first two connections get GOAWAY, and the third HTTP/1.1.
	a.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if connectionCount.Add(1) <= 2 {
			return nil, nil
		}
		return &tls.Config{Certificates: a.TLS.Certificates}, nil
	}}
	a.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			if frame.Header().Type == http2.FrameData {
				framer.WriteGoAway(0, http2.ErrCodeNo, nil)
			}
		}
	}}
	a.StartTLS()
	holds(t, runLookup(t, fmt.Sprintf(`url => %q body => "x" ssl_verification_mode => none`, a.URL)), `"body":"processed"`)
	if a.count() != 1 || connectionCount.Load() != 3 {
		t.Errorf("%d requests on %d connections, expected 1 on 3", a.count(), connectionCount.Load())
	}
}
