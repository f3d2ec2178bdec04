package http_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestFormats(t *testing.T) {
	const first, second = `{"id":"1","note":"é & \"b\""}`, `{"id":"2","note":"c"}`
	for name, c := range map[string]struct {
		options, contentType string
		bodies               []string
	}{
		"json":       {``, "application/json", []string{first, second}},
		"json_batch": {`format => json_batch`, "application/json", []string{"[" + first + "," + second + "]"}},
		"ndjson":     {`format => ndjson`, "application/x-ndjson", []string{first + "\n" + second + "\n"}},
		"gzip":       {`format => ndjson http_compression => true`, "application/x-ndjson", []string{first + "\n" + second + "\n"}},
		"form":       {`format => form`, "application/x-www-form-urlencoded", []string{"id=1&note=%C3%A9+%26+%22b%22", "id=2&note=c"}},
		"message":    {`format => message message => "%{id}: %{note}"`, "text/plain", []string{`1: é & "b"`, "2: c"}},
		"JSON message": {
			`format => message message => '{"n":%{id},"t":"%{note}"}' content_type => "application/json"`,
			"application/json", []string{`{"n":1,"t":"é & \"b\""}`, `{"n":2,"t":"c"}`},
		},
		"mapping": {
			`mapping => { "a" => { "b" => ["%{id}", 7] } } headers => ["content-type", "text/x-own"]`,
			"text/x-own", []string{`{"a":{"b":["1","7"]}}`, `{"a":{"b":["2","7"]}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := serve(t, nil)
			newJob(t, "id,note\n1,\"é & \"\"b\"\"\"\n2,c\n", `url => %q http_method => post pool_max => "1" %s`, a.URL, c.options).Run(0)
			same(t, a.each(body), c.bodies...)
			same(t, a.requests()[0].Header["Content-Type"], c.contentType)
		})
	}
}

func TestFieldsStayText(t *testing.T) {
	a := serve(t, nil)
	j := newJob(t, "id,note\n../a?b#c,\"x&y=1\r\nX-More: 1\"\n..,dots\n,empty\n",
		`url => "%s/my items/%%{id}?q=%%{note}" http_method => put headers => { "X-Note" => "%%{note}" }`, a.URL)
	j.Run(3)
	same(t, a.each(func(r request) string { return r.RequestURI }), "/my%20items/..%2Fa%3Fb%23c?q=x%26y%3D1%0D%0AX-More%3A%201")
	same(t, a.each(func(r request) string { return r.Header.Get("X-Note") + r.Header.Get("X-More") }), "x&y=1  X-More: 1")
	holds(t, j.Rejects(), "..,dots", ",empty", "another resource")
}

// Single rows and batches travel by different clients, which must agree.
func TestRequestLineAndHeadersArriveAsWritten(t *testing.T) {
	for _, format := range []string{"json", "ndjson"} {
		for _, method := range []string{"post", "get", "delete", "head"} {
			const uri = "//a/../b%2F?next=http://other.invalid/x&y"
			a := serve(t, nil)
			newJob(t, numbered(1), `url => %q http_method => %s format => %s
				headers => { Host => "virtual.invalid" "User-Agent" => own Cookie => "a=1; b=2" "idempotency-key" => "row-%%{n}" }`,
				strings.Replace(a.URL, "//", "//u:p@", 1)+uri, method, format).Run(0)
			same(t, a.each(func(r request) string {
				return fmt.Sprintln(r.Method, r.RequestURI, r.Host, r.Header["User-Agent"], r.Header["Cookie"], r.Header["Idempotency-Key"], r.Header["Authorization"], r.Text != "")
			}), fmt.Sprintln(strings.ToUpper(method), uri, "virtual.invalid [own] [a=1; b=2] [row-0] [Basic dTpw]", method != "head"))
		}
	}
}

func TestEarlyRefusalOfALargeRow(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > 1000 {
			w.WriteHeader(413)
		}
	}))
	defer s.Close()
	j := newJob(t, "a,b\nsmall,1\nlarge,"+strings.Repeat("x", 8<<20)+"\n", `url => %q http_method => post`, s.URL)
	j.Run(3)
	if rejects := j.Rejects(); strings.Count(rejects, "\n") != 1 || !strings.Contains(rejects, "413") {
		t.Errorf("%.300s", rejects)
	}
}

func TestMissingFieldIsSetAside(t *testing.T) {
	a := serve(t, nil)
	j := newJob(t, numbered(1), `url => "%s/%%{sku}" http_method => post`, a.URL)
	j.Run(3)
	same(t, a.each(body))
	holds(t, j.Rejects(), "%{sku}")
}

func TestBatchesShareURLAndHeaders(t *testing.T) {
	a := serve(t, nil)
	newJob(t, "to,as,n\na,x,1\nb,x,2\na,y,3\na,x,4\n", `url => "%s/%%{to}" http_method => post format => json_batch pool_max => 1
		headers => { "X-As" => "%%{as}" } mapping => { "n" => "%%{n}" }`, a.URL).Run(0)
	same(t, a.each(func(r request) string { return r.URL.Path + r.Header.Get("X-As") + r.Text }),
		`/ax[{"n":"1"},{"n":"4"}]`, `/bx[{"n":"2"}]`, `/ay[{"n":"3"}]`)
}

func TestBatchCaps(t *testing.T) {
	for options, fits := range map[string]func(string) bool{
		`batch_size => 7`:    func(text string) bool { return strings.Count(text, "{") <= 7 },
		`batch_bytes => 111`: func(text string) bool { return len(text) <= 111 },
	} {
		a := serve(t, nil)
		newJob(t, numbered(100), `url => %q http_method => post format => json_batch %s`, a.URL, options).Run(0)
		bodies := a.each(body)
		for _, text := range bodies {
			if !fits(text) {
				t.Errorf("%s: got %s", options, text)
			}
		}
		if rows := strings.Count(strings.Join(bodies, ""), "{"); rows != 100 || len(bodies) > 30 {
			t.Errorf("%s: %d rows in %d requests", options, rows, len(bodies))
		}
	}
}

func TestBatchIsSplitToFindTheBadRow(t *testing.T) {
	for _, status := range []int{400, 413, 422} {
		var taken []string
		a := serve(t, func(w http.ResponseWriter, r request) {
			if strings.Contains(r.Text, `"13"`) {
				http.Error(w, "unlucky", status)
			} else {
				taken = append(taken, strings.Fields(r.Text)...)
			}
		})
		j := newJob(t, numbered(40), `url => %q http_method => post format => ndjson pool_max => 1`, a.URL)
		j.Run(3)
		a.Close()
		if len(taken) != 39 || strings.Count(j.Rejects(), "\n") != 1 {
			t.Errorf("%d: %d rows taken, and these set aside:\n%s", status, len(taken), j.Rejects())
		}
		holds(t, j.Rejects(), "13,x", http.StatusText(status), "unlucky")
	}
}

func TestBadOptions(t *testing.T) {
	for options, message := range map[string]string{
		`url => "api.invalid/x"`:                                   "http:// or https://",
		`url => "http://api.invalid" format => message`:            "needs the option message",
		`url => "http://api.invalid" batch_size => 9`:              "json_batch",
		`url => "http://api.invalid" user => me`:                   "needs a password",
		`url => "http://api.invalid" headers => { "a b" => "c" }`:  "not a header's name",
		`url => "http://api.invalid" cacert => "none.pem"`:         "none.pem",
		`url => "http://api.invalid" ssl_certificate => "one.pem"`: "go together",
	} {
		holds(t, newJob(t, "", `http_method => post %s`, options).Run(1, "-t"), message)
	}
}

func TestEmptyAndOddCellsInBodies(t *testing.T) {
	const csv = "row,id,note\n1,,\n2,007,x\n3,\"1,\"\"admin\"\":true\",x\n"
	for options, want := range map[string][]string{
		`format => message message => "%{id}/%{note}/%{none}"`: {"//%{none}", "007/x/%{none}", `1,"admin":true/x/%{none}`},
		`mapping => { "t" => "%{note}" }`:                      {`{"t":""}`, `{"t":"x"}`, `{"t":"x"}`},
		`format => message message => '{"n": %{id},"t":"%{note}"}' content_type => "application/json"`: {
			`{"n": null,"t":""}`, `{"n": "007","t":"x"}`, `{"n": "1,\"admin\":true","t":"x"}`,
		},
	} {
		a := serve(t, nil)
		newJob(t, csv, `url => %q http_method => post pool_max => 1 %s`, a.URL, options).Run(0)
		same(t, a.each(body), want...)
	}
}
