package connectors_test

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
)

func httpInput(options string) string {
	return `input { http { ` + local + `port => 0 ` + options + ` } }`
}

// curl posts a body, and returns the answer's body and status.
func curl(r *run, url, body string, args ...string) string {
	cmd := exec.Command(clitest.RequireExecutable(r.t, "curl"), append(args, "-s", "--noproxy", "*", "-w", " %{http_code}", "--data-binary", "@-", url)...)
	cmd.Dir, cmd.Stdin = r.dir, strings.NewReader(body)
	out, _ := cmd.Output()
	return string(out)
}

// post returns the status of the answer, or 0 if there is none.
func post(addr, body string) int {
	answer, err := http.Post("http://"+addr, "text/plain", strings.NewReader(body))
	if err != nil {
		return 0
	}
	answer.Body.Close()
	return answer.StatusCode
}

func TestHTTPFromCurl(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	certify(t, dir)
	r := serve(t, dir, httpInput(`user => "shop" password => "s3cret" response_code => 202 max_content_length => 1000`+withTLS)+toJSON)
	url := "https://" + r.addr + "/orders?page=2&access_token=s3cret"
	for _, c := range []struct{ body, header, want string }{
		{"two\nlines", "X-Api-Key: s3cret", "ok 202"},
		{"\uFEFF" + `[{"n":1},{"n":2}]`, "Content-Type: application/json; charset=utf-8", "ok 202"},
		{`{"n":3}` + "\n" + `{"n":4}`, "Content-Type: application/x-ndjson", "ok 202"},
		{clitest.Gzip("packed"), "Content-Encoding: gzip", "ok 202"},
		{"no", "Authorization: Basic eDp5", " 401"},
		{strings.Repeat("x", 1001), "Accept: */*", " 413"},
		{strings.Repeat("x", 1001), "Transfer-Encoding: chunked", " 413"},
		{clitest.Gzip(strings.Repeat("x", 1001)), "Content-Encoding: gzip", " 413"},
		{clitest.Gzip("cut short")[:20], "Content-Encoding: gzip", " 400"},
		{"", "Content-Encoding: gzip", " 400"},
		{"no", "Content-Encoding: br", " 415"},
	} {
		if got := curl(r, url, c.body, "--cacert", "cert.pem", "-u", "shop:s3cret", "-b", "id=s3cret", "-H", c.header); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.header, got, c.want)
		}
	}
	rows := r.lines()
	if all := joined(rows); len(rows) != 6 || strings.Contains(all, "s3cret") || strings.Contains(all, "Basic") {
		t.Fatalf("got:\n%s", all)
	}
	has(t, rows[0], "message", `"two\nlines"`, "host", `"127.0.0.1"`, "headers.request_method", `"POST"`, "headers.request_path", `"/orders?page=2"`, "headers.content_length", `"9"`)
	has(t, rows[2], "n", "2")
	has(t, rows[4], "n", "4")
	has(t, rows[5], "message", `"packed"`)
	r.stop()
}

func TestHTTPFieldsOfECS(t *testing.T) {
	t.Parallel()
	r := serve(t, t.TempDir(), httpInput(`ecs_compatibility => v8 response_headers => { "X-Shop" => "7" }`)+toJSON)
	contains(t, curl(r, "http://"+r.addr+"/a", "hi", "-i", "-X", "PUT", "-A", "till"), "X-Shop: 7", "ok 200")
	has(t, r.lines()[0], "host.ip", `"127.0.0.1"`, "http.method", `"PUT"`, "url.port", r.port, "url.path", `"/a"`, "user_agent.original", `"till"`, "headers", "")
}

func TestHTTPGivesEachTableItsHeader(t *testing.T) {
	for name, flags := range map[string][]string{"memory": nil, "persisted": persisted} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := serve(t, t.TempDir(), httpInput(`codec => csv { autodetect_column_names => true }`)+toJSON, flags...)
			post(r.addr, "a,b\r\n1,\"x\ny\"\r\n\r\n2,z\r\n")
			post(r.addr, "c,d\n3,4\n5,6\n7,8,9\n")
			rows := r.awaitLines(4)
			has(t, rows[0], "a", `"1"`, "b", `"x\ny"`)
			has(t, rows[1], "a", `"2"`, "b", `"z"`)
			has(t, rows[3], "c", `"5"`, "d", `"6"`)
			r.awaitLog(":4: set aside")
		})
	}
}

func TestHTTPAnswersAfterDelivery(t *testing.T) {
	t.Parallel()
	g, dir := newGate(t), t.TempDir()
	config := httpInput("max_pending_requests => 1") + g.output
	r, answer := serve(t, dir, config), make(chan int, 1)
	go func() { answer <- post(r.addr, "row") }()
	unanswered(r, g, answer)
	if status := post(r.addr, "one too many"); status != 429 {
		t.Errorf("a busy input answered %d", status)
	}
	if r.crash(); <-answer != 0 {
		t.Error("a crashed input answered")
	}
	g.open()
	if r = serve(t, dir, config); post(r.addr, "row") != 200 {
		t.Error("the repeat was not taken")
	}
	exactly(t, distinct(g.messages()), []string{"row"})
}

func TestHTTPSaysSoWhenTheOutputFails(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clitest.Write(t, dir, "taken", "")
	r := serve(t, dir, httpInput("")+` output { file { path => "./taken/%{message}" } }`)
	if status := post(r.addr, "row"); status != 503 || r.Wait().Status != 1 {
		t.Errorf("answered %d:\n%s", status, r.Stderr.String())
	}
}

func TestHTTPEndsStalledRequests(t *testing.T) {
	clitest.SkipIfShort(t, "waits for timeouts")
	t.Parallel()
	const stalled = "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\nExpect: 100-continue\r\n\r\n"
	for options, want := range map[string]string{"idle_timeout => 1": "400", "idle_timeout => 0": "503"} {
		r := serve(t, t.TempDir(), httpInput(options)+toLines)
		conn := dial(t, "tcp", r.addr)
		io.WriteString(conn, stalled)
		must(conn.Read(make([]byte, 100)))
		if io.WriteString(conn, "half"); want == "503" {
			r.stop()
		}
		contains(t, string(must(io.ReadAll(conn))), "HTTP/1.1 "+want)
		exactly(t, r.lines(), nil)
	}
}
