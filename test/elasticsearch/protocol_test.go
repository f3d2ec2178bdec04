package elasticsearch_test

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"datastash/internal/testutil/clitest"
)

// fake plays the versions and faults that the real server cannot.
type fake struct {
	*httptest.Server
	// pages answer GET and HEAD; all others are missing.
	pages map[string]string
	// request and item, if set, give the status of a bulk request and of a document.
	request func(body string) int
	item    func(id string, n int) int
	// itemError, if set, is the error object of each document.
	itemError string

	mu  sync.Mutex
	log strings.Builder
}

var timestamps = regexp.MustCompile(`"@timestamp":"[^"]*",|,"@timestamp":"[^"]*"`)

func newFake(t *testing.T, version string) *fake {
	f := &fake{pages: map[string]string{"/": `{"version":{"number":"` + version + `"}}`}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, _ = gzip.NewReader(body)
	}
	data, _ := io.ReadAll(body)
	text := timestamps.ReplaceAllString(string(data), "")
	f.mu.Lock()
	defer f.mu.Unlock()
	fmt.Fprintf(&f.log, "%s %s\n%s\n%v %s\n", r.Method, r.URL.Path, text, r.Header, r.URL.RawQuery)
	switch page, ok := f.pages[r.URL.Path]; {
	case r.Method == http.MethodPost:
		f.bulk(w, text)
	case ok:
		io.WriteString(w, page)
	case r.Method != http.MethodPut:
		w.WriteHeader(404)
	}
}

func (f *fake) bulk(w http.ResponseWriter, text string) {
	if f.request != nil {
		if status := f.request(text); status != 200 {
			w.WriteHeader(status)
			return
		}
	}
	if f.item == nil {
		io.WriteString(w, `{"errors":false}`)
		return
	}
	var items []string
	for lines := range slices.Chunk(strings.Fields(text), 2) {
		var action map[string]map[string]string
		var document map[string]string
		json.Unmarshal([]byte(lines[0]), &action)
		json.Unmarshal([]byte(lines[1]), &document)
		n, _ := strconv.Atoi(document["n"])
		items = append(items, fmt.Sprintf(`{"index":{"status":%d,"error":%s}}`,
			f.item(action["index"]["_id"], n), cmp.Or(f.itemError, `{"type":"kind","reason":"why"}`)))
	}
	fmt.Fprintf(w, `{"errors":true,"items":[%s]}`, strings.Join(items, ","))
}

func (f *fake) job(t *testing.T, csv, options string) clitest.Job {
	return clitest.NewJob(t, csv, fmt.Sprintf(`elasticsearch { hosts => %q %s }`, f.URL, options))
}

// seen stops the server and returns its requests.
func (f *fake) seen() string {
	f.Close()
	return f.log.String()
}

func TestRequests(t *testing.T) {
	const byID, document = `index => "s" document_id => "%{id}" `, `{"id":"0","n":"0"}`
	for i, c := range []struct{ version, options, want string }{
		{"6.8.0", byID, `{"index":{"_id":"0","_index":"s","_type":"doc"}}` + "\n" + document + "\n"},
		{"7.17.0", byID, `{"index":{"_id":"0","_index":"s"}}`},
		{"7.17.0", byID + `index_type => "t"`, `"_index":"s","_type":"t"}}`},
		{"8.1.0", byID + `document_type => "t"`, `"_index":"s"}}`},
		{"9.0.0", byID + `action => delete routing => "r%{n}"`, `{"delete":{"_id":"0","_index":"s","routing":"r0"}}` + "\n\n"},
		{"9.0.0", byID + `pipeline => "p" version => "%{n}" version_type => external`, `"pipeline":"p","version":0,"version_type":"external"}}`},
		{"9.0.0", byID + `action => update doc_as_upsert => true`, `"retry_on_conflict":1}}` + "\n" + `{"doc":` + document + `,"doc_as_upsert":true}`},
		{"9.0.0", byID + `action => update upsert => '{ "a": "%{n}" }'`, `,"upsert":{"a":"0"}}`},
		{"9.0.0", byID + `action => update script => "s" script_type => indexed`, `{"script":{"id":"s","params":{"event":` + document + `}}}`},
		{"9.0.0", `index => "s" stable_ids => false`, `{"index":{"_index":"s"}}`},
		{"9.0.0", ``, `"_index":"logstash-20`},
		{"9.0.0", ``, "PUT /_index_template/logstash\n"},
		{"7.0.0", ``, "PUT /_template/logstash\n"},
		{"9.0.0", `ecs_compatibility => v8`, `"_index":"logs-generic-default"}}`},
		{"7.8.0", `ecs_compatibility => v8`, `"_index":"ecs-logstash-20`},
		{"9.0.0", `data_stream => true data_stream_dataset => "d"`, `"data_stream":{"type":"logs","dataset":"d","namespace":"default"}`},
		{"9.0.0", `api_key => "id:key"`, "ApiKey aWQ6a2V5"},
		{"9.0.0", `cloud_auth => "u:p"`, "Basic dTpw"},
		{"9.0.0", `path => "/es/" parameters => { "a" => "b" }`, "POST /es/_bulk"},
		{"9.0.0", `parameters => { "a" => "b" }`, "status&a=b"},
		{"9.0.0", `custom_headers => { "X-A" => "b" }`, "X-A:[b]"},
		{"9.0.0", byID + `http_compression => true`, "Content-Encoding:[gzip] Content-Length"},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			f := newFake(t, c.version)
			f.job(t, numbered(1, 1), c.options).Run(0)
			holds(t, f.seen(), c.want, "Content-Type:[application/x-ndjson]")
		})
	}
}

func TestOldOptions(t *testing.T) {
	f := newFake(t, "8.0.0")
	clitest.NewJob(t, numbered(5, 5), fmt.Sprintf(`elasticsearch { host => "127.0.0.1" port => "%s" protocol => http cluster => "c" embedded => false
		index_type => "t" flush_size => 2 idle_flush_time => 1 workers => 2 ssl => false codec => json }`, f.URL[strings.LastIndex(f.URL, ":")+1:])).Run(0)
	if requests := strings.Count(f.seen(), "POST"); requests != 3 {
		t.Errorf("%d requests", requests)
	}
}

func TestLifecycleManagement(t *testing.T) {
	f := newFake(t, "8.0.0")
	f.pages["/_xpack"] = `{"features":{"ilm":{"available":true,"enabled":true}}}`
	holds(t, f.job(t, numbered(1, 1), `ilm_policy => mine`).Run(1), `no lifecycle policy "mine"`)
	f.job(t, numbered(1, 1), `ilm_rollover_alias => sales`).Run(0)
	holds(t, f.seen(), "PUT /_ilm/policy/logstash-policy", "PUT /_index_template/sales", `"index.lifecycle.rollover_alias":"sales"`,
		"PUT /<sales-{now/d}-000001>\n"+`{"aliases":{"sales":{"is_write_index":true}}}`, `"_index":"sales"}`)
}

func TestOnlyFailedDocumentsAreRetriedAndInOrder(t *testing.T) {
	f := newFake(t, "8.0.0")
	dice, written := rand.New(rand.NewPCG(7, 7)), map[string][]int{}
	f.item = func(id string, n int) int {
		if n == 13 {
			return 400
		} else if roll := dice.IntN(10); roll < 2 {
			return []int{429, 503}[roll]
		}
		written[id] = append(written[id], n)
		return 201
	}
	j := f.job(t, numbered(1000, 50), `index => "s" document_id => "%{id}" batch_size => 20 retry_initial_interval => "1ms"`)
	j.Run(3)
	f.Close()
	total := 0
	for id, order := range written {
		if total += len(order); !slices.IsSorted(order) {
			t.Errorf("id %s was written as %v", id, order)
		}
	}
	if total != 999 {
		t.Errorf("%d writes", total)
	}
	holds(t, j.Rejects(), "13,13", "400 kind: why")
}

func TestResentRowsKeepTheirIDs(t *testing.T) {
	f := newFake(t, "8.0.0")
	ids, status := map[string]bool{}, 403
	f.item = func(id string, _ int) int {
		ids[id] = true
		return status
	}
	j := f.job(t, "a,b\n1,1\n1,1\n", `index => "s"`)
	holds(t, j.Run(1), "403")
	f.mu.Lock()
	status = 201
	f.mu.Unlock()
	j.Run(0)
	if f.Close(); len(ids) != 2 {
		t.Errorf("two rows had the ids %v", ids)
	}
}

func TestLargeRequestIsSplit(t *testing.T) {
	f := newFake(t, "8.0.0")
	taken := 0
	f.request = func(body string) int {
		if len(body) > 500 {
			return 413
		}
		taken += strings.Count(body, `"n"`)
		return 200
	}
	j := f.job(t, numbered(40, 40)+"big,"+strings.Repeat("x", 500)+"\n", `index => "s"`)
	j.Run(3)
	if f.Close(); taken != 40 {
		t.Errorf("%d rows were taken", taken)
	}
	holds(t, j.Rejects(), "big,", "413")
}

func TestOtherNodeTakesOver(t *testing.T) {
	f := newFake(t, "8.0.0")
	down := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer down.Close()
	clitest.NewJob(t, numbered(50, 50), fmt.Sprintf(`opensearch { hosts => [%q, %q] index => "s" batch_size => 5 }`, f.URL, down.URL)).Run(0)
	if rows := strings.Count(f.seen(), `"n"`); rows != 50 {
		t.Errorf("%d rows arrived", rows)
	}
}

func TestUnresolvedFieldsAreSetAside(t *testing.T) {
	for options, reason := range map[string]string{
		`document_id => "%{none}"`: "document_id needs %{none}",
		`document_id => "%{id}"`:   "missing or empty",
		`index => "%{none}"`:       "index needs %{none}",
		`action => "%{n}"`:         "is not one of",
		`action => update document_id => "x" script => "ctx._source.a = '%{n}'"`: "params.event",
	} {
		f := newFake(t, "8.0.0")
		j := f.job(t, "id,n\n,it's\n", options)
		j.Run(3)
		if holds(t, j.Rejects(), reason); strings.Contains(f.seen(), "POST") {
			t.Errorf("%s: the row was sent", options)
		}
	}
}

func TestAnythingButABulkAnswerEndsTheRun(t *testing.T) {
	for status, message := range map[int]string{204: "not that of a bulk API", 401: "401", 404: "404"} {
		f := newFake(t, "8.0.0")
		f.request = func(string) int { return status }
		holds(t, f.job(t, numbered(1, 1), `index => "s"`).Run(1), message)
	}
}

func TestOptionsAreCheckedAtLoad(t *testing.T) {
	cloud := base64.StdEncoding.EncodeToString([]byte("cloud.invalid:9243$abc$def"))
	for options, message := range map[string]string{
		`cloud_id => "label:` + cloud + `"`:          "",
		`protocol => transport port => "9300-9305"`:  "",
		`port => "http"`:                             "must be a number",
		`cloud_id => "label:!"`:                      "malformed",
		`action => update`:                           "needs a document_id",
		`index => Sales`:                             "lower case",
		`data_stream => true index => "s"`:           "together with index",
		`template => "none.json"`:                    "none.json",
		`ssl => true hosts => "http://x.invalid"`:    "https://",
		`user => "u" password => "p" api_key => "k"`: "only one",
	} {
		r := clitest.Run(t, t.TempDir(), "", "-t", "-e", `input { stdin {} } output { elasticsearch { `+options+` } }`)
		if holds(t, r.Stderr, message); (r.Status == 0) != (message == "") {
			t.Errorf("%s: exit status %d", options, r.Status)
		}
	}
}
