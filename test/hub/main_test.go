package hub_test

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// hub is a running server, whose database is dir/hub.db unless its flags say otherwise.
type hub struct {
	*clitest.Process
	t        *testing.T
	dir, url string
	client   *http.Client
}

func serve(t *testing.T, flags ...string) *hub { return serveIn(t, t.TempDir(), flags...) }

func serveIn(t *testing.T, dir string, flags ...string) *hub {
	t.Helper()
	return startHub(t, clitest.Command(dir, append([]string{"serve", "--listen", "127.0.0.1:0", "--db", "hub.db"}, flags...)...))
}

// startHub runs a serve command, and waits until it listens.
func startHub(t *testing.T, command *exec.Cmd) *hub {
	t.Helper()
	h := &hub{t: t, dir: command.Dir, client: &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	h.Process = clitest.StartCommand(t, command)
	clitest.Await(t, "the server", func() bool {
		select {
		case <-h.Done:
			t.Fatalf("the server ended: %s", h.Stderr.String())
		default:
		}
		if found := regexp.MustCompile(`listening on (\S+)\n`).FindStringSubmatch(h.Stderr.String()); found != nil {
			h.url = found[1]
		}
		return h.url != ""
	})
	return h
}

type answer struct {
	status int
	body   string
	header http.Header
}

// do takes a method and a path, and headers as pairs. A failed request has status 0.
func (h *hub) do(request, body string, headers ...string) answer {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, h.url+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := h.client.Do(r)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, string(text), response.Header}
}

// want is do, and checks the status and that the reply holds a text.
func (h *hub) want(status int, text, request, body string, headers ...string) answer {
	h.t.Helper()
	a := h.do(request, body, headers...)
	if a.status != status || !strings.Contains(a.body, text) {
		h.t.Errorf("%s %.80s %v: got %d %.400s, want %d with %q", request, body, headers, a.status, a.body, status, text)
	}
	return a
}

// query returns a line for each row of the SQLite database, with | between values.
func (h *hub) query(sql string) string {
	h.t.Helper()
	address, _ := sqldb.ParseAddress(filepath.Join(h.dir, "hub.db"))
	db := sqldb.Open(address, nil)
	defer db.Close()
	rows, err := db.Query(h.t.Context(), sql)
	if err != nil {
		h.t.Fatal(err)
	}
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}
