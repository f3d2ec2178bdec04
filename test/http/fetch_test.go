package http_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

// shop answers as a small web service.
func shop(w http.ResponseWriter, r request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Set-Cookie", "session=cookie-word")
	switch r.URL.Path {
	case "/products":
		io.WriteString(w, "\ufeff[{\"sku\":\"a\"},\n{\"sku\":\"b\"}]")
	case "/table":
		io.WriteString(w, "sku,n\na,1\nb,2")
	case "/stock/a", "/stock/b":
		io.WriteString(w, `{"left":3}`)
	case "/stock/torn":
		io.WriteString(w, `{"left":`)
	case "/stock/latin":
		w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
		io.WriteString(w, "caf\xe9\n")
	case "/down":
		hangUp()
	case "/_bulk":
		io.WriteString(w, `{"errors":false}`)
	case "/empty", "/orders":
	default:
		http.Error(w, `{"error":"none"}`, 404)
	}
}

// events runs a pipeline once, and returns its events without the standard fields.
func events(t *testing.T, stdin, config string, args ...any) []string {
	t.Helper()
	r := clitest.Run(t, t.TempDir(), stdin, "--once", "-e", fmt.Sprintf(config, args...)+`
		filter { mutate { remove_field => ["@timestamp", "@version", "host"] } } output { stdout { codec => json_lines } }`)
	if r.Status != 0 {
		t.Fatalf("exit status %d:\n%s", r.Status, r.Stderr)
	}
	lacks(t, r.Stdout+r.Stderr, "-word")
	return strings.Split(strings.TrimSpace(r.Stdout), "\n")
}

func TestFilterAnswers(t *testing.T) {
	a := serve(t, shop)
	same(t, events(t, "a\nlatin\ntorn\nnone\n", `input { stdin {} } filter {
		http { url => "%s/stock/%%{message}?token=query-word" add_field => { type => "%%{[headers][content-type]}" } }
		mutate { rename => { "[headers][set-cookie]" => cookie } remove_field => headers } }`, a.URL),
		`{"message":"a","body":{"left":3},"type":"application/json"}`,
		`{"message":"latin","body":"café","type":"text/plain; charset=ISO-8859-1"}`,
		`{"message":"torn","tags":["_jsonparsefailure"]}`,
		`{"message":"none","tags":["_httprequestfailure"]}`)
}

func TestFilterRequests(t *testing.T) {
	for options, want := range map[string]string{
		`query => { "q" => "%{message}" }`:                             `GET /?q=a%22%26b  `,
		`verb => POST body => { "q" => ["%{message}", 1] }`:            `POST / application/json {"q":["a\"&b",1]}`,
		`verb => put body => '{"q":"%{message}"}' body_format => json`: `PUT / application/json {"q":"a\"&b"}`,
		`verb => POST body => "%{message}"`:                            `POST / text/plain a"&b`,
	} {
		a := serve(t, nil)
		events(t, "a\"&b\n", `input { stdin {} } filter { http { url => %q %s } }`, a.URL, options)
		same(t, a.each(func(r request) string {
			return strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Content-Type"), r.Text}, " ")
		}), want)
	}
}

func TestPollerDecodes(t *testing.T) {
	a := serve(t, shop)
	const config = `input { http_poller { urls => { one => "%s" } schedule => { every => "1h" } %s } } %s`
	same(t, events(t, "", config, a.URL+"/products", ``, ``), `{"sku":"a"}`, `{"sku":"b"}`)
	same(t, events(t, "", config, a.URL+"/products", `target => "p"`, ``), `{"p":{"sku":"a"}}`, `{"p":{"sku":"b"}}`)
	same(t, events(t, "", config, a.URL+"/table", `codec => csv { autodetect_column_names => true }`, ``), `{"sku":"a","n":"1"}`, `{"sku":"b","n":"2"}`)
	for _, codec := range []string{`plain`, `line`, `plain { charset => "ISO-8859-1" }`, `line { charset => "ISO-8859-1" }`} {
		holds(t, events(t, "", config, a.URL+"/stock/latin", `codec => `+codec, ``)[0], `"café`)
	}
	same(t, events(t, "", config, a.URL+"/empty", ``, ``), `{}`)
	holds(t, events(t, "", config, a.URL+"/other", ``, `filter { if "_http_request_failure" in [tags] {
		mutate { add_field => { "s" => "%{[@metadata][name]} %{[@metadata][code]}" } } } }`)[0], `"s":"one 404"`, `404 Not Found: {\"error\":\"none\"}`)
}

func TestPollerKeepsSecretsOutOfEvents(t *testing.T) {
	a := serve(t, shop)
	got := events(t, "", `input { http_poller { schedule => { in => "1h" } metadata_target => poll urls => {
		up => { url => "%s/stock/a" method => post body => hi query => { "t" => "query-word" } user => "u" password => "pass-word" }
		down => { url => "%[1]s/down?t=query-word" headers => { "X-Key" => "header-word" } } } } }
		filter { if "_http_request_failure" in [tags] { mutate { add_tag => seen } } }`, a.URL)
	holds(t, got[0], `"left":3`, `"code":200`, `"name":"up"`)
	holds(t, got[1], `"_http_request_failure"`, "closed the connection")
	holds(t, strings.Join(a.each(func(r request) string {
		_, password, _ := r.BasicAuth()
		return r.Method + r.RequestURI + r.Text + password + r.Header.Get("X-Key")
	}), "\n"), "POST/stock/a?t=query-wordhipass-word", "GET/down?t=query-wordheader-word")
}

func TestPollerRepeatsUntilStopped(t *testing.T) {
	a := serve(t, shop)
	p := clitest.Start(t, t.TempDir(), "-e", fmt.Sprintf(
		`input { http_poller { urls => { "a" => "%s/stock/a" } schedule => { every => "0.02s" } } } output { stdout { codec => json_lines } }`, a.URL))
	clitest.Await(t, "three polls", func() bool { return strings.Count(p.Stdout.String(), `"left":3`) >= 3 })
	if r := p.Stop(os.Interrupt); r.Status != 0 || strings.Contains(r.Stdout, "failure") {
		t.Errorf("%+v", r)
	}
}

func TestDocsExamples(t *testing.T) {
	a := serve(t, shop)
	t.Setenv("API_URL", a.URL)
	t.Setenv("API_TOKEN", "t")
	var seen string
	for _, example := range regexp.MustCompile("(?s)```logstash\n(.*?)```").FindAllStringSubmatch(clitest.Read(t, "../../docs", "http.md")+clitest.Read(t, "../../docs", "elasticsearch.md"), -1) {
		dir := t.TempDir()
		clitest.Write(t, dir, "sales.csv", "sku,n\na,1\n")
		r := clitest.Run(t, dir, "", "--once", "-e", example[1])
		if seen += r.Stdout; r.Status != 0 {
			t.Errorf("%s\n%s", example[1], r.Stderr)
		}
	}
	seen += strings.Join(a.each(func(r request) string { return r.URL.Path + r.Text }), "")
	holds(t, seen, "/orders{", `/_bulk{"index":{"_id":"a","_index":"sales"}}`, `"stock":{"left":3}`)
}

func TestPolledTableIsReadAsAFileIs(t *testing.T) {
	const rows = 30_000
	a := serve(t, func(w http.ResponseWriter, _ request) {
		io.WriteString(w, strings.ReplaceAll(numbered(rows), ",x\n", ",\"two\nlines\"\n"))
	})
	for _, rest := range []string{
		`codec => csv { autodetect_column_names => true } } }`,
		`codec => line } } filter { csv { autodetect_column_names => true remove_field => message } }`,
	} {
		got := events(t, "", `input { http_poller { urls => { one => %q } %s`, a.URL, rest)
		if last := got[len(got)-1]; len(got) != rows || last != `{"n":"29999","note":"two\nlines"}` {
			t.Errorf("%s: %d events, of which the last is %s", rest, len(got), last)
		}
	}
}

func TestPollerErrorIsNoRowAndFailsAFiniteRun(t *testing.T) {
	t.Parallel()
	a := serve(t, shop)
	for path, message := range map[string]string{"/other": "404", "/down": "closed the connection"} {
		r := clitest.Run(t, t.TempDir(), "", "--once", "-e", fmt.Sprintf(
			`input { http_poller { urls => { bad => %q good => "%s/stock/a" } } } output { stdout { codec => json_lines } }`, a.URL+path, a.URL))
		holds(t, r.Stderr, message)
		if r.Status != 1 || strings.Count(r.Stdout, "\n") != 1 || !strings.Contains(r.Stdout, `"left":3`) {
			t.Errorf("%s: %+v", path, r)
		}
	}
}

func TestFollowingPollerSkipsErrors(t *testing.T) {
	t.Parallel()
	a := serve(t, func(w http.ResponseWriter, r request) {
		if r.N < 4 {
			w.WriteHeader(503)
		}
		fmt.Fprintf(w, `{"failed":%t}`, r.N < 4)
	})
	p := clitest.Start(t, t.TempDir(), "-e", fmt.Sprintf(
		`input { http_poller { urls => { one => %q } schedule => { every => "0.02s" } } } output { stdout { codec => json_lines } }`, a.URL))
	clitest.Await(t, "a row", func() bool { return strings.Contains(p.Stdout.String(), `"failed":false`) })
	r := p.Stop(os.Interrupt)
	holds(t, r.Stderr, "503")
	if r.Status != 0 || strings.Contains(r.Stdout, `"failed":true`) {
		t.Errorf("%+v", r)
	}
}
