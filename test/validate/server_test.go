package validate_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

type service struct {
	*clitest.Process
	url string
}

func serve(t *testing.T, flags ...string) service {
	p := clitest.Start(t, t.TempDir(), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	clitest.Await(t, "the server", func() bool { return strings.HasSuffix(p.Stderr.String(), "\n") })
	return service{p, strings.TrimSpace(strings.TrimPrefix(p.Stderr.String(), "listening on "))}
}

var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type answer struct {
	status         int
	location, body string
}

func read(resp *http.Response, err error) answer {
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header.Get("Location"), string(body)}
}

const formType = "multipart/form-data; boundary=edge"

// form takes pairs of a field's name and its content.
func form(pairs ...string) string {
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	w.SetBoundary("edge")
	for i := 0; i < len(pairs); i += 2 {
		part, _ := w.CreateFormFile(pairs[i], "your.csv")
		io.WriteString(part, pairs[i+1])
	}
	w.Close()
	return body.String()
}

func (s service) post(contentType, body string) answer {
	return read(client.Post(s.url+"/dryrun", contentType, strings.NewReader(body)))
}

// verdict uploads a file and polls until it has been checked.
func (s service) verdict(text string) answer {
	a := s.post(formType, form("file", text))
	for a.status == http.StatusFound {
		a = read(client.Get(a.location))
	}
	return a
}

// begin sends the start of an upload that announces more.
func (s service) begin(t *testing.T, body string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /dryrun HTTP/1.1\r\nHost: x\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", formType, len(body), body[:len(body)/2])
	return conn
}

func TestCurlCommands(t *testing.T) {
	curl, s, dir := clitest.RequireExecutable(t, "curl"), serve(t), t.TempDir()
	run := func(args ...string) string {
		cmd := exec.Command(curl, args...)
		cmd.Dir = dir
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	for text, status := range map[string]string{sales: "200", sales + "Openbridge,Inc., 101, 100.00\n": "502", "": "502"} {
		clitest.Write(t, dir, "your.csv", text)
		reply := run("-F", "file=@your.csv", s.url+"/dryrun", "-H", "Content-Type: multipart/form-data", "-D", "-")
		urls := regexp.MustCompile(`https?://\S+`).FindAllString(reply, -1)
		if len(urls) != 1 || !regexp.MustCompile(`^`+s.url+`/dryrun/poll_async/[a-z0-9]{32}$`).MatchString(urls[0]) ||
			!strings.Contains(reply, " 302 ") || !strings.Contains(reply, "application/json") || !strings.HasSuffix(reply, "\r\n\r\n{}") {
			t.Fatal(reply)
		}
		clitest.Await(t, "the verdict", func() bool { return run("-s", "-w", "%{http_code}", urls[0]) != "{}302" })
		want := clitest.Run(t, dir, "", "validate", "--json", "your.csv").Stdout
		if got := run("-s", "-w", "%{http_code}", urls[0]); got != want+status {
			t.Errorf("got %s, want %s%s", got, want, status)
		}
		if got := run("-sL", "-F", "file=@your.csv", s.url+"/dryrun"); got != want {
			t.Errorf("with -L: %s", got)
		}
	}
}

func TestStatuses(t *testing.T) {
	s := serve(t, "--max-upload", "1KB", "--public-url", "https://csv.example.com/api/")
	whole := form("file", sales)
	for name, c := range map[string]struct {
		contentType, body string
		status            int
	}{
		"no body":          {"", "", 404},
		"no form":          {"text/csv", sales, 404},
		"no file":          {formType, form("other", sales), 404},
		"no boundary":      {"multipart/form-data", whole, 400},
		"cut in the file":  {formType, whole[:len(whole)-20], 400},
		"cut at its end":   {formType, whole[:len(whole)-6], 400},
		"two files":        {formType, form("file", sales, "file", sales), 400},
		"bad options":      {formType, form("options", `{"encoding":"klingon"}`, "file", sales), 400},
		"at the limit":     {formType, form("file", strings.Repeat("x\n", 512)), 302},
		"over the limit":   {formType, form("file", strings.Repeat("x\n", 512)+"x"), 400},
		"far over":         {formType, form("file", strings.Repeat("x\n", 2<<20)), 400},
		"fields around it": {formType, form("is_async", "true", "file", sales, "more", ""), 302},
	} {
		a := s.post(c.contentType, c.body)
		if a.status != c.status || (c.status == 302) != strings.HasPrefix(a.location, "https://csv.example.com/api/dryrun/poll_async/") {
			t.Errorf("%s: %+v", name, a)
		}
	}
	if a := read(client.Get(s.url + "/dryrun/poll_async/" + strings.Repeat("0", 32))); a.status != 404 {
		t.Errorf("unknown id: %+v", a)
	}
	if run := s.Stop(syscall.SIGTERM); run.Status != 0 {
		t.Errorf("stopping: %+v", run)
	}
}

func TestUnpackedSizeIsLimited(t *testing.T) {
	s := serve(t, "--max-upload", "100KB")
	if a := s.verdict(clitest.Gzip(sales)); a.status != 200 {
		t.Errorf("%+v", a)
	}
	if a := s.verdict(clitest.Gzip(strings.Repeat("x\n", 1<<20))); a.status != 502 || !strings.Contains(a.body, "--max-upload") {
		t.Errorf("%+v", a)
	}
}

func TestResultsExpire(t *testing.T) {
	a := serve(t, "--result-ttl", "50ms").post(formType, form("file", sales))
	clitest.Await(t, "the result to expire", func() bool { return read(client.Get(a.location)).status == 404 })
}

func TestSlowClientsAreCutOff(t *testing.T) {
	s := serve(t, "--client-timeout", "300ms")
	body := form("file", strings.Repeat(sales, 2000))
	silent, trickling := s.begin(t, body), s.begin(t, body)
	go func() {
		for _, err := trickling.Write([]byte("x")); err == nil; _, err = trickling.Write([]byte("x")) {
			time.Sleep(50 * time.Millisecond)
		}
	}()
	for _, conn := range []net.Conn{silent, trickling} {
		conn.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Error("the connection stayed open")
		}
	}
}

// usage returns the server's resident memory in MB, and its open uploads.
func (s service) usage(t *testing.T) (megabytes, uploads int) {
	proc := fmt.Sprintf("/proc/%d/", s.Pid)
	var size, resident int
	if _, err := fmt.Sscan(clitest.Read(t, proc, "statm"), &size, &resident); err != nil {
		t.Skip("memory is measured in /proc")
	}
	files, _ := os.ReadDir(proc + "fd")
	for _, file := range files {
		if target, _ := os.Readlink(proc + "fd/" + file.Name()); strings.Contains(target, "spool") {
			uploads++
		}
	}
	return resident * os.Getpagesize() >> 20, uploads
}

func TestManyClientsAndCutOffUploads(t *testing.T) {
	clitest.SkipIfShort(t, "processes a large input")
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	s := serve(t)
	row := strings.Repeat("Birch", 200) + ",7,1.50\n"
	broken := form("file", sales+strings.Repeat(row, 400))
	var first int
	for round := range 3 {
		var stalled []net.Conn
		for range 100 {
			stalled = append(stalled, s.begin(t, broken))
		}
		var clients sync.WaitGroup
		for i := range 200 {
			clients.Go(func() {
				text, status := sales+strings.Repeat(row, i), 200
				if i%2 == 1 {
					text, status = text+"Oak, Inc.,9,3.50\n", 502
				}
				if a := s.verdict(text); a.status != status || !strings.Contains(a.body, fmt.Sprintf(`"rows":%d,`, 1+i+i%2)) {
					t.Errorf("client %d: %.200v", i, a)
				}
			})
		}
		clients.Wait()
		for _, conn := range stalled {
			conn.Close()
		}
		clitest.Await(t, "the uploads to be deleted", func() bool { _, uploads := s.usage(t); return uploads == 0 })
		// Each round sends 40 MB, which must not stay.
		if megabytes, _ := s.usage(t); round == 0 {
			first = megabytes
		} else if megabytes > first+max(first/2, 30) {
			t.Errorf("memory grew from %d MB to %d MB", first, megabytes)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("uploads were kept: %v", left)
	}
}

func TestClient(t *testing.T) {
	s, dir := serve(t, "--max-upload", "1MB"), t.TempDir()
	clitest.Write(t, dir, "today.csv", "comp_name,comp_no,sales_amt\nCaf\xe9,100,500\n")
	clitest.Write(t, dir, "history.csv.gz", clitest.Gzip(sales+"Oak, Inc.,9,3.50\n"))
	clitest.Write(t, dir, "rules.json", clitest.Run(t, dir, "", "validate", "--json", "today.csv").Stdout)
	clitest.Write(t, dir, "schema.json", `{"fields": [{"name": "comp_no", "type": "integer", "constraints": {"maximum": 99}}], "fieldsMatch": "subset"}`)
	clitest.Write(t, dir, "schema.yaml", "fields: [{name: comp_name}, {name: comp_no}]\nprimaryKey: comp_no\n")
	for _, flags := range [][]string{{"--schema", "schema.json"}, {"--schema", "schema.yaml"}, {}, {"--json"}, {"--ddl", "mysql"}, {"--schema", "rules.json"}, {"--no-header", "--skip", "1"}} {
		args := append([]string{"validate", "--encoding", "latin1", "today.csv", "history.csv.gz"}, flags...)
		if here, there := clitest.Run(t, dir, "", args...), clitest.Run(t, dir, "", append(args, "--server", s.url)...); here != there || here.Status != 1 {
			t.Errorf("%v:\n%+v\nwith the server:\n%+v", flags, here, there)
		}
	}
	if run := clitest.Run(t, dir, strings.Repeat("x\n", 1<<20), "validate", "--server", s.url+"/dryrun"); run.Status != 1 || !strings.Contains(run.Stderr, "limit of 1048576 bytes") {
		t.Errorf("too large: %+v", run)
	}
}

func TestClientTakesNoProxyErrorForAVerdict(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if io.Copy(io.Discard, r.Body); r.Method == http.MethodPost {
			http.Redirect(w, r, "/poll", http.StatusFound)
		} else {
			http.Error(w, "Bad Gateway", http.StatusBadGateway)
		}
	}))
	defer proxy.Close()
	run := clitest.Run(t, t.TempDir(), sales, "validate", "--server", strings.Replace(proxy.URL, "//", "//me:hunter2@", 1))
	if run.Status != 1 || run.Stdout != "" || !strings.Contains(run.Stderr, "no verdict") || strings.Contains(run.Stderr, "hunter2") {
		t.Errorf("%+v", run)
	}
}
