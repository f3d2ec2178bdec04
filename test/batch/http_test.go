package batch_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"datastash/internal/testutil/clitest"
)

// readJob reads an input, with the rows of a query as the parameter p, and writes its field v.
func readJob(input, query string) string {
	return fmt.Sprintf(`
extractors: {e: {type: jsonpath}}
inputs: {src: {%s}}
columns: {v: {type: string, path: v}, next: {type: integer, path: next}}
maps: {src: [v, next]}
selectors:
  params: {type: sql, columns: [p, unused], query: %q}
  s: {type: sql, columns: [v], query: select v from src}
outputs: {o: {type: csv, path: out.csv}}
tasks: {r: {type: reader, inputs: [src], selector: params}, w: {type: writer, selector: s, outputs: [o]}}
`, input, query)
}

// serve returns a server's URL, and a function that lists the requests so far.
func serve(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, count int)) (string, func() string) {
	var mu sync.Mutex
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		seen = append(seen, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
		answer(w, r, len(seen))
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(seen, ", ")
	}
}

func TestHTTPPagesUntilDone(t *testing.T) {
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request, count int) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		if page < 3 {
			fmt.Fprintf(w, `{"v": "page%d", "next": %d, "request": %d}`, page, page+1, count)
		} else {
			fmt.Fprint(w, `{"v": "last"}`)
		}
	})
	out, _ := runJob(t, readJob("type: http, params: {p: 1}, url: '"+url+"/?page={p}'", "select next, null from src"), "--until-done", 0)
	same(t, out, "v page1 page2 last")
	same(t, requests(), "GET /?page=1, GET /?page=2, GET /?page=3, GET /?page=1")
}

func TestHTTPRequests(t *testing.T) {
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		fmt.Fprintf(w, `{"v": "%s|%s|%s"}`, r.UserAgent(), r.Header.Get("X-Key"), r.Header.Get("Content-Type"))
	})
	out, _ := runJob(t, readJob("type: http, method: post, headers: {X-Key: 12}, body: {q: '{p}'}, params: {p: x}, url: '"+url+"/{p}'",
		`values ('a/b "c"&?', 1), (null, 1), (0, 1), ('../up', 1)`), "-n 1", 3)
	same(t, out, "v"+strings.Repeat(" batchout.HttpInput|12|application/json", 2))
	same(t, requests(), `POST /a/b%20%22c%22%26%3F {"q":"a/b \"c\"&?"}, POST /0 {"q":0}`)
}

func TestHTTPStatuses(t *testing.T) {
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request, count int) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/here", http.StatusFound)
		case r.URL.Path == "/gone":
			http.NotFound(w, r)
		case r.URL.Path == "/down" || count == 1:
			w.WriteHeader(http.StatusBadGateway)
		default:
			fmt.Fprintf(w, `{"v": %q}`, r.URL.Path)
		}
	})
	input := "type: http, retries: 1, max_backoff_sec: 0, ignore_status_codes: [404], params: {p: x}, url: '" + url + "/{p}?token=hunter2'"
	out, _ := runJob(t, readJob(input, "values ('flaky', 1), ('gone', 1), ('moved', 1)"), "-n 1", 0)
	same(t, out, "v /flaky /here")
	out, stderr := runJob(t, readJob(input, "values ('fine', 1), ('down', 1), ('never', 1)"), "-n 1", 1)
	if out != "" || !strings.Contains(stderr, "502") || strings.Contains(stderr, "hunter2") ||
		strings.Count(requests(), "/down") != 2 || strings.Contains(requests(), "/never") {
		t.Errorf("wrote %q after %s, and said %s", out, requests(), stderr)
	}
}

func TestSignalLetsTheBatchFinish(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	url, _ := serve(t, func(w http.ResponseWriter, _ *http.Request, _ int) {
		close(asked)
		<-release
		fmt.Fprint(w, `{"v": "late"}`)
	})
	dir := t.TempDir()
	clitest.Write(t, dir, "job.yml", readJob("type: http, url: '"+url+"'", "values (1, 1)"))
	p := clitest.Start(t, dir, "batch", "-c", "job.yml")
	select {
	case <-asked:
	case <-p.Done:
		t.Fatal(p.Stderr.String())
	}
	_ = p.Signal(syscall.SIGTERM)
	clitest.Await(t, "the signal to be seen", func() bool { return strings.Contains(p.Stderr.String(), "stopping") })
	close(release)
	if run := p.Wait(); run.Status != 0 || clitest.Read(t, dir, "out.csv") != "v\r\nlate\r\n" {
		t.Error(run)
	}
}

func TestScriptReachesAServer(t *testing.T) {
	url, requests := serve(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		if r.URL.Path == "/token" {
			fmt.Fprint(w, `{"token": "t1"}`)
		} else if r.Header.Get("Authorization") != "Bearer t1" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			fmt.Fprint(w, `{"v": "private"}`)
		}
	})
	dir := t.TempDir()
	clitest.Write(t, dir, "oauth.star", `
def read(params, url):
    token = json.decode(http.request("post", url + "/token", body = "id").body)["token"]
    return [http.request("get", url + "/data", headers = {"Authorization": "Bearer " + token * params["p"]}).body]
input("oauth", read, options = {"url": option()})
`)
	out, _ := runJob(t, readJob("type: oauth, url: '"+url+"'", "values (1, 1)"), "-n 1 -I "+dir+"/oauth.star", 0)
	same(t, out+", "+requests(), "v private, POST /token id, GET /data")
	if _, stderr := runJob(t, readJob("type: oauth, url: '"+url+"'", "values (2, 1)"), "-n 1 -I "+dir+"/oauth.star", 1); !strings.Contains(stderr, "401") {
		t.Error(stderr)
	}
}

// A read that is refused is recorded with the selector's row, and without the config's own params.
func TestRefusedReadKeepsSecrets(t *testing.T) {
	url, requests := serve(t, func(http.ResponseWriter, *http.Request, int) {})
	dir := t.TempDir()
	clitest.Write(t, dir, "job.yml", readJob("type: http, params: {p: x, key: hunter2}, url: '"+url+"/{p}?key={key}'", "values ('../up', 1)"))
	same(t, strconv.Itoa(clitest.Run(t, dir, "", "batch", "-c", "job.yml", "-n", "1", "--rejects", "rejects.jsonl").Status), "3")
	if rejects := clitest.Read(t, dir, "rejects.jsonl"); !strings.Contains(rejects, "../up") || strings.Contains(rejects, "hunter2") {
		t.Error(rejects)
	}
	same(t, requests(), "")
}
