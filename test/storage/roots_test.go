package storage_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// startHub runs serve with the space-separated flags, and returns its URL.
func startHub(t *testing.T, flags string) (url string) {
	process := clitest.Start(t, t.TempDir(), strings.Fields("serve --listen 127.0.0.1:0 --db hub.db "+flags)...)
	clitest.Await(t, "the server", func() bool {
		if match := regexp.MustCompile(`listening on (\S+)\n`).FindStringSubmatch(process.Stderr.String()); match != nil {
			url = match[1]
		}
		return url != ""
	})
	return url
}

// checkFetch has the page's server fetch location, and checks its response.
func checkFetch(t *testing.T, hubURL, location string, expectedStatus int, expectedText string) {
	t.Helper()
	response, err := http.Post(hubURL+"/api/fetches", "application/json", strings.NewReader(fmt.Sprintf(`{"url":%q}`, location)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != expectedStatus || !strings.Contains(string(body), expectedText) {
		t.Errorf("%s: got %d %s, expected %d with %q", location, response.StatusCode, body, expectedStatus, expectedText)
	}
	checkNoPassword(t, string(body))
}

func TestPageFetchesNoMember(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the hub contacted a private address") }))
	defer server.Close()
	checkFetch(t, startHub(t, ""), server.URL+"/feed.zip!/a.csv", 400, "whole archive")
}

func testS3Page(t *testing.T, b *bucket) {
	b.putObject("open/a.csv", formatTable("1"))
	b.putObject("open/large.zip", buildZip(archiveMember{"a.csv", buildLargeTable(200)}))
	b.putObject("open2/a.csv", formatTable("2"))
	hubURL := startHub(t, "--allow-network 127.0.0.1 --max-upload 100000 --root "+b.url+"open")
	checkFetch(t, hubURL, b.url+"open/a.csv", 200, `"name":"a.csv"`)
	checkFetch(t, hubURL, b.url+"open/large.zip", 413, "limit of 100000 bytes")
	checkFetch(t, hubURL, b.url+"open2/a.csv", 400, "not under a URL")
	checkFetch(t, hubURL, b.url+"open/../open2/a.csv", 400, "not under a URL")
	checkFetch(t, hubURL, "s3://x:hunter2@test/page/open2/a.csv", 400, "s3://BUCKET/KEY")
}

func testS3Worker(t *testing.T, b *bucket) {
	b.putObject("open/large.csv", buildLargeTable(9000))
	b.putObject("open2/a.csv", formatTable("2"))
	writeContainer(t, b.directory, "feed.tgz", feedMembers...)
	outside := t.TempDir()
	writeContainer(t, outside, "feed.zip", feedMembers...)
	nats := " --nats " + servers.NATS(t).URL
	worker := clitest.Start(t, t.TempDir(), strings.Fields("worker --root "+b.directory+" --root "+b.url+"open"+nats)...)
	clitest.Await(t, "the worker", func() bool { return strings.Contains(worker.Stderr.String(), "listening for jobs") })
	runCommand(t, b.directory, "import "+b.url+"open/large.csv --to out.db --shard-size 1MB"+nats, 0, " shards")
	checkLargeTable(t, b.directory, "large", 9000)
	runCommand(t, b.directory, "import feed.tgz --to out.db"+nats, 0)
	checkLargeTable(t, b.directory, "feed", 3)
	runCommand(t, b.directory, "import "+b.url+"open2/a.csv --to out.db"+nats, 1, "not under a URL")
	runCommand(t, b.directory, "import "+outside+"/feed.zip --to out.db --table other"+nats, 1, "--root")
}
