//go:build linux

package stored_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
)

// hub is a running `datastash serve` on data.db.
type hub struct {
	*clitest.Process
	t   *testing.T
	url string
}

func startHub(t *testing.T, flags ...string) *hub {
	t.Helper()
	args := append([]string{"serve", "--listen", "127.0.0.1:0", "--db", "data.db"}, flags...)
	h := &hub{t: t, Process: clitest.Start(t, workDir, args...)}
	pattern := regexp.MustCompile(`listening on (\S+)\n`)
	clitest.Await(t, "the hub to listen", func() bool { return pattern.MatchString(h.Stderr.String()) })
	h.url = pattern.FindStringSubmatch(h.Stderr.String())[1]
	return h
}

// sendRequest takes a method and a path, and headers as pairs. It returns the response body.
func (h *hub) sendRequest(expectedStatus int, route, body string, headers ...string) string {
	h.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, h.url+path, strings.NewReader(body))
	requireNoError(h.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	requireNoError(h.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	requireNoError(h.t, err)
	if response.StatusCode != expectedStatus {
		h.t.Fatalf("%s: status %d, expected %d: %s", route, response.StatusCode, expectedStatus, text)
	}
	return string(text)
}

func requestJSON[T any](h *hub, route, body string) (response T) {
	h.t.Helper()
	requireNoError(h.t, json.Unmarshal([]byte(h.sendRequest(http.StatusOK, route, body)), &response))
	return response
}

type job struct {
	ID, Upload, File, Table, State, Error string
	Read, Written, Dropped                int64
	SetAside                              int64 `json:"set_aside"`
	Bytes, Expected                       int64
	Submitted, Finished                   time.Time
}

// uploadFile returns the upload's path in the API.
func (h *hub) uploadFile(name, content string) string {
	h.t.Helper()
	return "/api/uploads/" + requestJSON[struct{ ID string }](h, "POST /api/uploads?name="+name, content).ID
}

func (h *hub) startJob(upload, choices string) job {
	h.t.Helper()
	return requestJSON[job](h, "POST "+upload+"/import", choices)
}

func (h *hub) waitForJob(j job) job {
	h.t.Helper()
	clitest.Await(h.t, "the job for "+j.File, func() bool {
		j = requestJSON[job](h, "GET /api/jobs/"+j.ID, "")
		return j.State != "queued" && j.State != "running"
	})
	return j
}

func TestEventIdempotencyKeys(t *testing.T) {
	record := func(t *testing.T) {
		h := startHub(t)
		h.sendRequest(http.StatusOK, "POST /events/sales", `{"id": 1}`, "Idempotency-Key", "order-1")
		h.Stop(os.Interrupt)
		requireNoError(t, os.RemoveAll(".state"))
	}
	testFixtures(t, record, func(t *testing.T) {
		queryDatabase(t, "UPDATE _datastash_progress SET updated_at = unixepoch()") // keys expire after seven days
		h := startHub(t)
		h.sendRequest(http.StatusOK, "POST /events/sales", `{"id": 1}`, "Idempotency-Key", "order-1")
		if !strings.HasSuffix(t.Name(), "/7cca3ed") { // that build stored no digest of the body
			h.sendRequest(http.StatusUnprocessableEntity, "POST /events/sales", `{"id": 2}`, "Idempotency-Key", "order-1")
		}
		// Only a table that is recorded as created by datastash widens its types.
		h.sendRequest(http.StatusOK, "POST /events/sales", `{"id": 2.5}`)
		assertEqual(t, queryDatabase(t, "SELECT id FROM sales ORDER BY id"), "1\n2.5")
	})
}

// A preview stores its inspection of the upload, and later requests reuse it.
func TestUploads(t *testing.T) {
	// day is day-first, and due is ambiguous.
	const content = "Sales\n\nid;day;price;zip;due\n" +
		"1;31/01/2024;1,5;007;01/02/2024\n2;01/02/2024;2,25;010;03/04/2024\n3;15/03/2024;;123;05/06/2024\n"
	record := func(t *testing.T) {
		h := startHub(t)
		upload := h.uploadFile("sales.csv", content)
		h.sendRequest(http.StatusOK, "POST "+upload+"/preview", "{}")
		writeFile(t, "upload.txt", upload)
		h.Stop(os.Interrupt)
		requireNoError(t, os.RemoveAll(findFile(t, ".state/datastash/jobs-*")))
	}
	testFixtures(t, record, func(t *testing.T) {
		type preview struct {
			File, Description string
			Size, Ready       int64
			Columns           []struct {
				Name, Least, Greatest  string
				Values, Nulls, Longest int64
			}
		}
		h := startHub(t)
		upload := readFile(t, "upload.txt")
		stored := requestJSON[preview](h, "POST "+upload+"/preview", "{}")
		fresh := requestJSON[preview](h, "POST "+h.uploadFile("sales.csv", content)+"/preview", "{}")
		assertEqual(t, fmt.Sprint(stored), fmt.Sprint(fresh))
		assertEqual(t, h.waitForJob(h.startJob(upload, "{}")).State, "done")
		assertEqual(t, queryDatabase(t, "SELECT id, day || '', coalesce(price, 'null'), zip, due FROM sales"),
			"1|2024-01-31|1.5|007|01/02/2024\n2|2024-02-01|2.25|010|03/04/2024\n3|2024-03-15|null|123|05/06/2024")
	})
}

// The fixture has a finished job with a reject, a job whose worker was killed
// halfway, and a queued job for each source format.
func TestJobs(t *testing.T) {
	const interruptedRowCount, queuedRowCount = 1500, 3
	const skipPadding = `{"columns": [{"field": "padding", "skip": true}]}`
	record := func(t *testing.T) {
		h := startHub(t)
		h.waitForJob(h.startJob(h.uploadFile("finished.csv", "id,name\n1,n1\ndamaged\n\n2,n2\n"), "{}"))
		h.Stop(os.Interrupt)

		// With a separate worker, jobs can be queued after it has been killed.
		store := openJobStore(t)
		h = startHub(t, "--nats", store.server.ClientURL())
		createBlockingTable(t, "interrupted", interruptedRowCount-10)
		interrupted := h.startJob(h.uploadFile("interrupted.csv", generateCSV(t, interruptedRowCount, 8<<10)), skipPadding)
		worker := clitest.Start(t, workDir, "worker", "--nats", store.server.ClientURL(), "--root", workDir)
		clitest.Await(t, "the first commit", func() bool { return requestJSON[job](h, "GET /api/jobs/"+interrupted.ID, "").Written > 0 })
		worker.Stop(os.Kill)
		queryDatabase(t, "DROP TRIGGER block")
		for _, s := range sources {
			h.startJob(h.uploadFile(s.name, s.generate(t, queuedRowCount, 1)), skipPadding)
		}
		h.Stop(os.Interrupt)
		store.exportStreams(t)
	}
	testFixtures(t, record, func(t *testing.T) {
		assertPartialLoad(t, "interrupted", interruptedRowCount)
		openJobStore(t).importStreams(t)
		for range 2 {
			h := startHub(t)
			var summaries []string
			for _, j := range requestJSON[[]job](h, "GET /api/jobs", "") {
				j = h.waitForJob(j)
				summaries = append(summaries, fmt.Sprintf("%s %s%s: %d read, %d written, %d dropped, %d rejected",
					j.File, j.State, j.Error, j.Read, j.Written, j.Dropped, j.SetAside))
				if j.Submitted.IsZero() || j.Finished.IsZero() || j.Bytes == 0 || j.Bytes != j.Expected {
					t.Errorf("job has missing times or byte counts: %+v", j)
				}
				if j.File == "finished.csv" {
					assertContains(t, h.sendRequest(http.StatusOK, "GET /api/jobs/"+j.ID+"/rejects", ""), `"raw":"damaged"`)
				}
			}
			assertEqual(t, strings.Join(summaries, "\n"), `xlsx_rows.xlsx done: 3 read, 3 written, 0 dropped, 0 rejected
json_rows.json done: 3 read, 3 written, 0 dropped, 0 rejected
csv_rows.csv done: 4 read, 3 written, 1 dropped, 0 rejected
interrupted.csv done: 1501 read, 1500 written, 1 dropped, 0 rejected
finished.csv done: 4 read, 2 written, 1 dropped, 1 rejected`)
			h.Stop(os.Interrupt)
			assertRows(t, "finished", 2)
			assertRows(t, "interrupted", interruptedRowCount)
			for _, s := range sources {
				assertRows(t, s.getTableName(), queuedRowCount)
			}
		}
	})
}
